//! `status`, `list`, `watch`, and the line shown while waiting.

use serde_json::{Value, json};

use crate::support::{HOLD, Site};
use crate::terminal::{CTRL_C, Shell};

fn cells(table: &str, row: usize) -> Vec<&str> {
    table.lines().nth(row).unwrap().split_whitespace().collect()
}

#[test]
fn status_shows_the_holder_and_the_queue() {
    let site = Site::new();
    let holder = site.hold("x --label nightly", &format!("printf $LEASEHOLD_TOKEN >token; {HOLD}"));
    let waiter = site.queue("-s", "true");

    let table = site.call("status x").succeeds();
    let (held, waiting) = (cells(&table, 1), cells(&table, 2));
    assert_eq!(
        [held[0], held[1], held[2], held[4], held[7]],
        ["x", "held", "sole", &site.read("token"), "nightly"]
    );
    assert!(held[3].ends_with(&format!(":{}", holder.process.id())), "{table}");
    assert_eq!(waiting[..3], ["x", "waiting", "shared"]);

    let status = site.json("status x --json");
    assert_eq!(status["holders"][0]["token"].to_string(), site.read("token"));
    assert_eq!(status["holders"][0]["label"], "nightly");
    assert!((1..=30_000).contains(&status["holders"][0]["left_ms"].as_u64().unwrap()));
    assert_eq!(status["waiters"][0]["pid"], waiter.process.id());
}

#[test]
fn status_and_list_exit_0_when_nothing_is_held() {
    let site = Site::new();
    assert_eq!(cells(&site.call("status x").succeeds(), 1), ["x", "free"]);
    assert_eq!(site.json("status x --json")["holders"], json!([]));
    assert_eq!(site.call("list").succeeds().lines().count(), 1);
    assert_eq!(site.json("list --json"), json!([]));
}

#[test]
fn a_hold_that_outlasts_its_job_is_shown_as_finished() {
    let site = Site::new();
    site.call("run x --hold-at-least 1h -- false").exits(1);
    assert_eq!(cells(&site.call("status x").succeeds(), 1)[1], "finished");
    site.call("run x --hold-at-least 1h -- true").fails(75, "finished");
}

#[test]
fn list_shows_the_matching_locks_and_no_other_data() {
    let site = Site::new();
    site.server.run(&["HSET", "job:data", "a", "b"]);
    for words in ["job:b --limit 3", "job:a", "other"] {
        site.call(&format!("acquire {words} --lease 1h")).succeeds();
    }
    let table = site.call("list job:*").succeeds();
    assert_eq!(table.lines().count(), 3, "{table}");
    assert_eq!(cells(&table, 1)[0], "job:a");
    assert_eq!(cells(&table, 2)[..5], ["job:b", "held", "1", "of", "3"]);
    let all = site.json("list --json");
    assert_eq!((all.as_array().unwrap().len(), &all[1]["limit"]), (3, &json!(3)));
}

#[test]
fn list_does_not_ask_about_each_of_the_applications_hashes() {
    let site = Site::new();
    let fill = "for i = 1, 10000 do redis.call('HSET', 'user:' .. i, 'name', i) end";
    site.server.run(&["EVAL", fill, "0"]);
    site.call("acquire x --lease 1h").succeeds();
    assert_eq!(site.json("list --json").as_array().unwrap().len(), 1);
    // Such as `calls=14,usec=9000`. Asking about each would take over a hundred.
    let stats = site.server.info("cmdstat_evalsha").unwrap();
    assert!(stats.split(['=', ',']).nth(1).unwrap().parse::<u32>().unwrap() < 30, "{stats}");
}

#[test]
fn control_characters_in_names_and_labels_are_never_printed_raw() {
    let site = Site::new();
    let text = "a\x1b]0;title\x07\n\u{9b}\u{202e}z";
    let call = |words: &str, last: &[&str]| {
        site.spawn(site.command(words).args(last).env("CLICOLOR_FORCE", "1")).finish()
    };
    let handle = call("acquire --lease 1h --label", &[text, text]).succeeds();
    let json = call("status --json", &[text]).succeeds();
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["name"], text);
    let watch = site.spawn(&mut site.command("watch"));
    watch.await_output("title");
    for shown in [
        handle,
        json,
        watch.stdout(),
        call("status", &[text]).succeeds(),
        call("list", &[]).succeeds(),
        call("run -n", &[text, "--", "true"]).fails(75, "title"),
        call("revoke --now", &[text]).succeeds(),
    ] {
        assert!(
            !shown.contains(['\x07', '\u{9b}', '\u{202e}']) && !shown.contains("\x1b]"),
            "{shown:?}"
        );
    }
}

#[test]
fn a_closed_pipe_ends_the_output_quietly() {
    let site = Site::new();
    site.call("acquire x --lease 1h").succeeds();
    for words in ["list", "status x --json", "watch", "completions bash", "--help"] {
        let script = format!(
            "rm -f closed; {{ await closed; leasehold {words}; echo $? >status; }} | {{ exec <&-; touch closed; }}"
        );
        site.shell(&script).succeeds();
        assert_eq!(site.read("status"), "0\n", "{words}");
    }
    assert!(site.shell("leasehold watch | head -1").succeeds().contains("x: held by"));
}

#[test]
fn piped_watch_prints_a_line_for_each_change_and_rides_out_an_outage() {
    let mut site = Site::new();
    let holder = site.hold("x", HOLD);
    let [text, json] =
        ["watch", "watch x --json"].map(|words| site.spawn(&mut site.command(words)));
    let await_both = |in_text, in_json| {
        text.await_output(in_text);
        json.await_output(in_json);
    };
    await_both("0 waiting", r#""holder_count":1"#);
    let waiter = site.queue("", "true");
    await_both("1 waiting", r#""waiter_count":1"#);

    drop((waiter, holder));
    site.server.kill();
    text.await_warning("still trying");
    site.server.restart_empty();
    await_both("x: free", r#""holder_count":0"#);
    assert_eq!(text.stdout().lines().count(), 3, "{}", text.stdout());
    for line in json.stdout().lines() {
        assert!(serde_json::from_str::<Value>(line).unwrap()["time"].is_string());
    }
}

#[test]
fn watch_redraws_its_table_in_a_terminal() {
    let site = Site::new();
    let shell = Shell::open(&site);
    shell.enter("leasehold watch");
    shell.expect("0 held");
    site.call("acquire x --lease 1h --label fresh").succeeds();
    assert!(shell.expect("fresh").contains("\x1b[H"));
    shell.press(CTRL_C);
    shell.expect_status(130);
}

#[test]
fn a_terminal_gets_styles_unless_no_color_is_set() {
    let site = Site::new();
    let shell = Shell::open(&site);
    shell.enter("leasehold status x");
    assert!(shell.expect_status(0).contains("\x1b[1mNAME"));
    shell.enter("NO_COLOR=1 leasehold status x");
    assert!(!shell.expect_status(0).contains('\x1b'));
}

#[test]
fn a_terminal_shows_the_holder_the_place_and_the_time_while_waiting() {
    let site = Site::new();
    let _holder = site.hold("x --label backup", HOLD);
    let _first = site.queue("", "true");
    let shell = Shell::open(&site);
    shell.enter("leasehold run x -- echo do''ne");
    shell.expect("waited ");
    shell.expect("for x: place 2 of 2, held by ");
    shell.expect("\"backup\"");
    site.touch("finish");
    shell.expect("\r\x1b[Kdone");
    shell.expect_status(0);
}
