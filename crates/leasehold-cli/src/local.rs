//! The directory behind `--local`.
//!
//! Its path depends on the user's id alone. `HOME`, `TMPDIR` and `XDG_RUNTIME_DIR` differ between
//! cron, `sudo` and a shell, and two directories would mean two holders.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use crate::exit::{Code, Failure};
use crate::os::platform;

pub(crate) fn url() -> Result<String, Failure> {
    let user = rustix::process::geteuid().as_raw();
    let path = format!("/var/tmp/leasehold-{user}");
    let (code, cause) = if platform::has_private_tmp() {
        (Code::Unsafe, "PrivateTmp hides it from everything outside this service".into())
    } else {
        match make_private(Path::new(&path), user) {
            Ok(true) => return Ok(format!("file://{path}")),
            Ok(false) => (Code::Unsafe, "it is not a directory of this user's alone".into()),
            Err(error) => (Code::Unreachable, error.to_string()),
        }
    };
    let message =
        format!("--local cannot use {path}: {cause}; name another with --url file:///DIR");
    Err(Failure::new(code, message))
}

/// Returns false if something else is there: anyone could have made it first.
fn make_private(path: &Path, user: u32) -> io::Result<bool> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let found = fs::symlink_metadata(path)?;
    Ok(found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn only_a_real_directory_of_the_users_alone_is_accepted() {
        let parent = tempfile::tempdir().unwrap();
        let [directory, link] = ["locks", "link"].map(|name| parent.path().join(name));
        let user = rustix::process::geteuid().as_raw();
        assert!(make_private(&directory, user).unwrap());
        assert!(make_private(&directory, user).unwrap());
        assert!(!make_private(&directory, user + 1).unwrap());

        symlink(&directory, &link).unwrap();
        assert!(!make_private(&link, user).unwrap());
        fs::set_permissions(&directory, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(!make_private(&directory, user).unwrap());
    }
}
