//! Mistakes, passwords and the built-in documentation.

use leasehold_testkit::Server;

use crate::support::Site;

const PASSWORD: &str = "s3cret p@ss/%41";

#[test]
fn a_mistake_exits_64_with_a_hint_before_any_connection() {
    let site = Site::new();
    let (proxy, url) = site.proxy();
    for (words, hint) in [
        ("run x --nonblok -- true", "--nonblock"),
        ("rum x -- true", "'run'"),
        ("run x true", "comes after '--'"),
        ("run x -c true", "sh -c"),
        ("run x", "<COMMAND>"),
        ("run x -w soon -- true", "10s"),
        ("run x -w -1 -- true", "--wait"),
        ("run x -n -w 1 -- true", "--nonblock"),
        ("run x -s --limit 2 -- true", "--limit"),
        ("run x --limit 0 -- true", "--limit"),
        ("run x -E 256 -- true", "255"),
        ("run x --lease 0 -- true", "lease"),
        ("run x --lease 1000years -- true", "lease"),
        ("run x --max-hold 0 -- true", "more than zero"),
        ("run x --lease 10s --kill-after 6s -- true", "at most half"),
        ("acquire x", "--lease"),
        ("release nonsense", "handle"),
        ("revoke x --if-token abc", "--if-token"),
        ("--local status x", "not both"),
        ("run leasehold__server -- true", "leasehold__"),
    ] {
        let outcome = site.call(&format!("{url} {words}"));
        assert!(outcome.status == 64 && outcome.stderr.contains(hint), "{words}: {outcome:?}");
    }
    site.shell(&format!("leasehold {url} run '' -- true")).fails(64, "empty");
    let padded =
        site.spawn(site.command(&format!("{url} run")).args(["x\r", "--", "true"])).finish();
    assert!(padded.status == 64 && padded.stderr.contains("white space"), "{padded:?}");
    site.call(&format!("{url}&lease=2s run x --kill-after 5s -- true")).fails(64, "lease of 2s");
    assert_eq!(proxy.connections(), 0);
}

#[test]
fn a_malformed_url_exits_64() {
    let site = Site::new();
    let address = site.server.addr();
    for (url, hint) in [
        (format!("{address}"), "redis://HOST"),
        (format!("http://{address}"), "redis://HOST"),
        ("redis://127.0.0.1:port".into(), "port"),
    ] {
        site.call(&format!("--url {url} run x -- true")).fails(64, hint);
    }
}

#[test]
fn giving_no_store_shows_both_forms() {
    let line = Site::new().shell("LEASEHOLD_URL= leasehold run x -- true").fails(64, "--url");
    assert!(line.contains("--local") && line.contains("LEASEHOLD_URL"));
}

#[test]
fn a_store_that_no_other_process_sees_is_refused() {
    let site = Site::new();
    for url in ["memory://", "MEMORY://name", "\u{feff}memory://"] {
        site.call(&format!("--url {url} run x -- true")).fails(64, "--local");
    }
}

#[test]
fn a_store_that_is_down_exits_69_whatever_the_conflict_code() {
    let mut site = Site::new();
    site.server.kill();
    site.call("run x -w 0.5 -E 0 -- true").fails(69, &site.server.addr().to_string());
}

#[test]
fn a_name_that_holds_other_data_exits_78_and_the_data_stays() {
    let site = Site::new();
    site.server.run(&["RPUSH", "x", "order"]);
    site.call("run x -- true").fails(78, "list");
    assert_eq!(site.server.query::<Vec<String>>(&["LRANGE", "x", "0", "-1"]), ["order"]);
}

#[test]
fn a_password_comes_from_the_environment_or_a_file_however_it_was_saved() {
    let site = Site::on(Server::builder().password(PASSWORD).start());
    site.call("run x -- true").fails(77, "password");
    for end in ["", "\n", "\r\n"] {
        site.shell(&format!("LEASEHOLD_PASSWORD='{PASSWORD}{end}' leasehold run x -- true"))
            .succeeds();
    }
    for (before, after) in [("", ""), ("", "\n"), ("\u{feff}", "\r\n"), ("\n", "  \n\n")] {
        site.write("password", [before, PASSWORD, after].concat());
        site.call("--password-file password run x -- true").succeeds();
    }
    site.shell("LEASEHOLD_PASSWORD=old LEASEHOLD_PASSWORD_FILE=password leasehold run x -- true")
        .succeeds();
}

#[test]
fn a_password_in_the_url_wins_over_the_variables_but_not_over_the_flag() {
    let site = Site::on(Server::builder().password("right").start());
    let address = site.server.addr();
    let stale = "LEASEHOLD_PASSWORD=wrong LEASEHOLD_PASSWORD_FILE=missing";
    site.write("password", "right");
    for command in [
        format!("{stale} leasehold --url redis://:right@{address}"),
        format!("{stale} leasehold --url redis://{address}?password=right"),
        format!("LEASEHOLD_PASSWORD=right leasehold --url redis://default@{address}"),
        format!("leasehold --password-file password --url redis://:wrong@{address}"),
    ] {
        site.shell(&format!("{command} status x")).succeeds();
    }
}

#[test]
fn a_password_file_that_cannot_be_right_is_named() {
    let site = Site::new();
    let said = site.call("--password-file hunter2 run x -- true").fails(64, "No such file");
    assert!(!said.contains("hunter2"), "{said}");
    let files: [(&[u8], _); 4] = [
        (b"\n", "empty"),
        (b"a\nb\n", "several lines"),
        (b"\xff\xfea\0", "UTF-8"),
        (&[b'a'; 20_000], "larger"),
    ];
    for (contents, cause) in files {
        site.write("password", contents);
        site.call("--password-file password run x -- true").fails(64, cause);
    }
}

#[test]
fn no_password_is_ever_printed() {
    let site = Site::on(Server::builder().password(PASSWORD).start());
    let address = site.server.addr();
    for (words, status) in [
        (format!("--url redis://:hunter2@{address} run x -- true"), 77),
        (format!("--url redis://:hunter2@{address}x run x -- true"), 64),
        (format!("--url redsi://:hunter2@{address} run x -- true"), 64),
        (format!("redis://:hunter2@{address} run x -- true"), 64),
        (format!("run x -w redis://{address}?password=hunter2 -- true"), 64),
        ("--help".into(), 0),
    ] {
        let mut command = site.command(&words);
        command.env("LEASEHOLD_URL", format!("redis://:hunter2@{address}"));
        let outcome = site.spawn(&mut command).finish();
        assert!(
            outcome.status == status && !format!("{outcome:?}").contains("hunter2"),
            "{words}: {outcome:?}"
        );
    }
}

#[test]
fn help_completions_and_manual_pages_describe_the_flags() {
    let site = Site::new();
    assert!(site.call("--help").succeeds().contains("Examples:"));
    assert!(site.call("run --help").succeeds().contains("Examples:"));
    for shell in ["bash", "zsh", "fish", "elvish", "PowerShell"] {
        assert!(site.call(&format!("completions {shell}")).succeeds().contains("hold-at-least"));
    }
    site.shell("leasehold completions bash | bash -n").succeeds();
    site.call("man pages").succeeds();
    assert!(site.read("pages/leasehold.1").contains("Exit status"));
    let run = site.read("pages/leasehold-run.1");
    assert!(run.contains(r"kill\-after") && run.contains(r"\-\- <COMMAND>"), "{run}");
}
