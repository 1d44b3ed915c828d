//! The ACL that the manual gives.

use leasehold_testkit::Server;

const MANUAL: &str = include_str!("../../../../../docs/deployment.md");

/// Makes the manual's user for keys under `prefix`, changed by `rules`. Returns its settings for a URL.
pub(crate) fn minimal_user(server: &Server, prefix: &str, rules: &[&str]) -> &'static str {
    let start = MANUAL.find("ACL SETUSER").expect("the manual has no ACL");
    let command = MANUAL[start..].split("```").next().unwrap().replace("app:", prefix);
    server.run(&command.split_whitespace().chain(rules.iter().copied()).collect::<Vec<_>>());
    "username=app&password=PASSWORD"
}

/// The rules that the manual adds for this purpose.
pub(crate) fn rules_for(purpose: &str) -> Vec<String> {
    let row =
        MANUAL.split_once(&format!("\n| {purpose} | `+")).expect("the manual has no such row").1;
    let rules = format!("+{}", row.split('`').next().unwrap().replace('\\', ""));
    rules.split(' ').map(str::to_owned).collect()
}
