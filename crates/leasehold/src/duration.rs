//! Durations as people write them, and the ones that a lock can use.

use std::time::Duration;

use crate::error::{Error, Result};

/// Below this, ordinary scheduling delays would lose the lock.
pub(crate) const SHORTEST_LEASE: Duration = Duration::from_millis(100);
pub(crate) const LONGEST_LEASE: Duration = Duration::from_secs(90 * 24 * 3600);

/// Together these keep any sum far below 2^64 seconds. 90 days are ten digits of milliseconds.
const MAX_TEXT: usize = 100;
const MAX_NUMBER: usize = 10;

/// Reads a duration as URLs and the command take it: `500ms`, `10s`, `1h 30m`, or plain seconds.
///
/// ```
/// use std::time::Duration;
///
/// assert_eq!(leasehold::parse_duration("1m 30s")?, Duration::from_secs(90));
/// assert_eq!(leasehold::parse_duration("0.5")?, Duration::from_millis(500));
/// # Ok::<(), leasehold::Error>(())
/// ```
pub fn parse_duration(text: &str) -> Result<Duration> {
    let text = text.trim();
    if text.len() > MAX_TEXT {
        return Err(Error::invalid(format!("a duration has at most {MAX_TEXT} bytes")));
    }
    let refuse = |why: &dyn std::fmt::Display| {
        Error::invalid(format!("{text:?} is not a duration such as 500ms, 10s or 1h 30m: {why}"))
    };
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).map_err(|_| refuse(&"it is out of range"));
    }
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(refuse(&"M could mean minutes or months, so write m or months"));
    }
    // `humantime` reads `1 5s` as 15 s, and panics on a sum of exactly 2^64 seconds.
    for between_units in text.split(char::is_alphabetic) {
        if between_units.split_whitespace().count() > 1 {
            return Err(refuse(&"a number in it has no unit"));
        }
        if between_units.trim().len() > MAX_NUMBER {
            return Err(refuse(&"a number in it is too long"));
        }
    }
    humantime::parse_duration(&text.to_lowercase()).map_err(|error| refuse(&error))
}

/// Refuses a duration for `setting` that is under `least` or over the longest lease.
pub(crate) fn bounded(setting: &str, duration: Duration, least: Duration) -> Result<Duration> {
    if (least..=LONGEST_LEASE).contains(&duration) {
        return Ok(duration);
    }
    Err(Error::invalid(format!("{setting} must be from {least:?} to 90 days, and is {duration:?}")))
}

#[cfg(test)]
mod tests {
    use leasehold_testkit::fuzz::{Cases, mutate_text, pick};

    use super::*;

    #[test]
    fn spellings_of_one_duration_agree() {
        for text in ["90", "90.0", " 90s\n", "90S", "1m30s", "1 min 30 sec", "1.5m", "90000MS"] {
            assert_eq!(parse_duration(text).unwrap(), Duration::from_secs(90), "{text:?}");
        }
    }

    #[test]
    fn nonsense_and_ambiguity_are_refused() {
        for text in ["", "-1", "nan", "inf", "1e400", "ten", "5 parsecs", "5M", "1H 30M"] {
            assert!(parse_duration(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn two_numbers_are_not_read_as_one() {
        for text in ["1 5s", "1h 30 5m", "1. 5s"] {
            assert!(parse_duration(text).unwrap_err().to_string().contains("no unit"), "{text:?}");
        }
    }

    #[test]
    fn a_sum_that_just_overflows_is_refused() {
        assert!(parse_duration("18446744073709551615s 1000ms").is_err());
    }

    #[test]
    fn fuzz_durations() {
        let units = [
            ("ms", 1),
            ("MSEC", 1),
            ("s", 1000),
            ("Seconds", 1000),
            ("m", 60_000),
            ("H", 3_600_000),
        ];
        let words = ["ns", "us", "µs", "ms", "s", "m", "M", "y", "1000ms", "e", "-", "+", ".5"];
        for mut rng in Cases::new(50_000) {
            let (mut text, mut meant) = (String::new(), 0);
            for _ in 0..rng.u8(1..4) {
                let (count, (unit, ms)) = (rng.u64(..2000), pick(&mut rng, &units));
                let [within, after] = [(); 2].map(|()| pick(&mut rng, &["", " "]));
                text += &format!("{count}{within}{unit}{after}");
                meant += count * ms;
            }
            assert_eq!(parse_duration(&text).unwrap(), Duration::from_millis(meant), "{text:?}");

            let text = mutate_text(&mut rng, &text, &words);
            if let Some(read) = parse_duration(&text).ok().filter(|read| *read <= LONGEST_LEASE) {
                let printed = humantime::format_duration(read).to_string();
                assert_eq!(parse_duration(&printed).unwrap(), read, "{text:?}");
            }
        }
    }
}
