//! What seeds have found, as scenarios that do not depend on a seed.
