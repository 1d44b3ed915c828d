//! The patterns of `SCAN`, with Redis's reading of malformed ones.

pub(super) fn matches(mut pattern: &[u8], mut text: &[u8]) -> bool {
    // Only the latest star ever needs to take more.
    let mut after_star = None;
    while let Some((byte, text_rest)) = text.split_first() {
        if let [b'*', rest @ ..] = pattern {
            (pattern, after_star) = (rest, Some((rest, text_rest)));
        } else if let Some(rest) = take(pattern, *byte) {
            (pattern, text) = (rest, text_rest);
        } else if let Some((rest, resume)) = after_star {
            (pattern, text) = (rest, resume);
            after_star = resume.get(1..).map(|later| (rest, later));
        } else {
            return false;
        }
    }
    pattern.iter().all(|byte| *byte == b'*')
}

/// The rest of the pattern, if its first part stands for `byte`.
fn take(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (is_match, rest) = match pattern {
        [] => return None,
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (is_member, rest) = in_class(class, byte);
            (!is_member, rest)
        }
        [b'[', class @ ..] => in_class(class, byte),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte, rest),
    };
    is_match.then_some(rest)
}

fn in_class(mut class: &[u8], byte: u8) -> (bool, &[u8]) {
    let mut is_member = false;
    loop {
        let (from, to, rest) = match class {
            [] => return (is_member, class),
            [b']', rest @ ..] => return (is_member, rest),
            [b'\\', literal, rest @ ..] => (literal, literal, rest),
            [from, b'-', to, rest @ ..] => (from.min(to), from.max(to), rest),
            [literal, rest @ ..] => (literal, literal, rest),
        };
        is_member |= (*from..=*to).contains(&byte);
        class = rest;
    }
}
