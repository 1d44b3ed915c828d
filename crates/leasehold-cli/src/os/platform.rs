//! Everything that is particular to Linux, and what other Unix systems do instead.

pub(crate) use imp::*;

#[cfg(target_os = "linux")]
mod imp {
    use std::io;
    use std::path::PathBuf;

    use rustix::time::ClockId;

    pub(crate) const CLOCK: ClockId = ClockId::Boottime;

    /// This very program, even if an upgrade has since replaced its file.
    pub(crate) fn own_executable() -> io::Result<PathBuf> {
        Ok("/proc/self/exe".into())
    }

    /// Becomes the parent of the job's orphans. In a container whose first process reaps nothing,
    /// they would otherwise stay in the job's group for ever.
    pub(crate) fn adopt_orphans() {
        // Some sandboxes refuse; orphans then go to init, as on other systems.
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    }

    /// Whether systemd has given this service a `/var/tmp` of its own.
    pub(crate) fn has_private_tmp() -> bool {
        let read_mounts = || std::fs::read_to_string("/proc/self/mountinfo");
        std::env::var_os("INVOCATION_ID").is_some()
            && read_mounts().is_ok_and(|mounts| lists_private_tmp(&mounts))
    }

    fn lists_private_tmp(mounts: &str) -> bool {
        mounts.lines().any(|mount| {
            mount.split(' ').nth(4) == Some("/var/tmp") && mount.contains("/systemd-private-")
        })
    }

    #[test]
    fn a_private_tmp_is_told_from_a_shared_one() {
        let mount = |root| {
            format!(
                "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n90 22 8:1 {root} /var/tmp rw - ext4 /dev/sda1 rw"
            )
        };
        assert!(lists_private_tmp(&mount("/var/tmp/systemd-private-0a-job.service-Zx/tmp")));
        assert!(!lists_private_tmp(&mount("/")));
    }
}

#[cfg(not(target_os = "linux"))]
mod imp {
    use std::io;
    use std::path::PathBuf;

    use rustix::time::ClockId;

    /// On macOS this clock includes sleep.
    pub(crate) const CLOCK: ClockId = ClockId::Monotonic;

    pub(crate) fn own_executable() -> io::Result<PathBuf> {
        std::env::current_exe()
    }

    pub(crate) fn adopt_orphans() {}

    pub(crate) fn has_private_tmp() -> bool {
        false
    }
}
