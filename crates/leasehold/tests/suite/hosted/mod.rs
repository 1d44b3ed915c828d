//! Servers as people run them: secured, restricted, short of memory, or several that vote.

mod quorum;
