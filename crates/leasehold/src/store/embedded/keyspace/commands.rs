//! The commands, in the forms that the script uses. Any other form is an error.

use std::str::FromStr;

use redis::Value;

use super::{Answer, Data, Entry, Keyspace, Published, count, digits, glob};

type Words<'a> = &'a [&'a [u8]];

impl Keyspace {
    pub(crate) fn command(&mut self, words: Words) -> Answer {
        match *words {
            [b"PUBLISH" | b"SPUBLISH", channel, payload] => Ok(self.publish(channel, payload)),
            // Not Redis's: subscriptions, in a form that a journal can hold.
            [verb @ (b"LISTEN" | b"UNLISTEN"), channel, listener] => {
                self.listen(number(listener)?, channel, verb == b"LISTEN");
                Ok(Value::Okay)
            }
            _ => match self.write(words)? {
                Some(answer) => {
                    self.note(words);
                    Ok(answer)
                }
                None => self.read(words),
            },
        }
    }

    /// `None` if the command is not one that changes anything.
    fn write(&mut self, words: Words) -> Answer<Option<Value>> {
        Ok(Some(match *words {
            [b"DEL", ref keys @ ..] => count(keys.iter().filter(|key| self.remove(key)).count()),
            [b"PEXPIRE", key, ms] => count(self.expire(key, number(ms)?).into()),
            // Not Redis's, which has no way to leave a key in its last millisecond.
            [b"DEADLINE", key, last_ms] => count(self.set_deadline(key, number(last_ms)?).into()),
            [b"SET", key, value] => self.set(key, value),
            [b"SET", key, value, b"PX", ms] => {
                let ms = number(ms).ok().filter(|ms| *ms > 0).ok_or("ERR invalid expire time")?;
                let answer = self.set(key, value);
                self.expire(key, ms);
                answer
            }
            [b"HSET", key, ref fields @ ..] => {
                let fields = pairs(fields)?.iter().map(|[f, value]| (f.to_vec(), value.to_vec()));
                self.change_hash(key, |hash| {
                    let before = hash.len();
                    hash.extend(fields);
                    hash.len() - before
                })?
            }
            [b"HDEL", key, ref fields @ ..] => self.change_hash(key, |hash| {
                fields.iter().filter_map(|field| hash.remove(*field)).count()
            })?,
            [b"ZADD", key, ref rest @ ..] => self.add(key, rest)?,
            [b"ZREM", key, ref members @ ..] => self.change_sorted(key, |set| {
                members.iter().filter(|member| set.remove(member)).count()
            })?,
            [b"ZREMRANGEBYSCORE", key, min, max] => {
                let (min, max) = bounds(min, max)?;
                self.change_sorted(key, |set| {
                    let members: Vec<_> = set.range(min, max).cloned().collect();
                    members.iter().filter(|(_, member)| set.remove(member)).count()
                })?
            }
            _ => return Ok(None),
        }))
    }

    /// A scan answers in one step, as Redis does for a small collection.
    fn read(&self, words: Words) -> Answer {
        Ok(match *words {
            [b"EXISTS", ref keys @ ..] => {
                count(keys.iter().filter_map(|key| self.data(key)).count())
            }
            [b"TIME"] => {
                let parts = [self.now_us / 1_000_000, self.now_us % 1_000_000];
                array(parts.map(|part| Value::BulkString(digits(part))))
            }
            [b"PTTL", key] => Value::Int(match self.entries.get(key) {
                Some(entry) => entry.deadline.map_or(-1, |deadline| deadline - self.now_ms()),
                None => -2,
            }),
            [b"TYPE", key] => Value::SimpleString(self.kind(key).into()),
            [b"MGET", ref keys @ ..] => array(keys.iter().map(|key| match self.data(key) {
                Some(Data::String(value)) => bulk(value),
                _ => Value::Nil,
            })),
            [b"SCAN", b"0", b"MATCH", pattern, b"COUNT", _, b"TYPE", kind] => {
                let keys = self.keys().filter(|key| self.kind(key).as_bytes() == kind);
                whole_scan(keys.filter(|key| glob::matches(pattern, key)))
            }
            [b"HGET", key, field] => optional(self.hash(key)?.get(field)),
            [b"HMGET", key, ref fields @ ..] => {
                let hash = self.hash(key)?;
                array(fields.iter().map(|field| optional(hash.get(*field))))
            }
            [b"HEXISTS", key, field] => count(self.hash(key)?.contains_key(field).into()),
            [b"HLEN", key] => count(self.hash(key)?.len()),
            [b"HSCAN", key, b"0", b"COUNT", _] => {
                whole_scan(self.hash(key)?.iter().flat_map(|(field, value)| [&field[..], value]))
            }
            [b"HRANDFIELD", key, most] => {
                let hash = self.hash(key)?;
                // The time stands in for chance, so that every field has its turn.
                let first = self.now_ms() as usize % hash.len().max(1);
                let fields = hash.keys().cycle().skip(first).take(hash.len().min(number(most)?));
                array(fields.map(|field| bulk(field)))
            }
            [b"ZCARD", key] => count(self.sorted(key)?.len()),
            [b"ZSCORE", key, member] => {
                optional(self.sorted(key)?.score(member).map(digits).as_ref())
            }
            [b"ZCOUNT", key, min, max] => {
                let (min, max) = bounds(min, max)?;
                count(self.sorted(key)?.range(min, max).count())
            }
            [b"ZRANGEBYSCORE", key, min, max, ref options @ ..] => {
                let (min, max) = bounds(min, max)?;
                listing(self.sorted(key)?.range(min, max), options)?
            }
            [b"ZREVRANGEBYSCORE", key, max, min, ref options @ ..] => {
                let (min, max) = bounds(min, max)?;
                listing(self.sorted(key)?.range(min, max).rev(), options)?
            }
            [b"INFO", ..] => bulk(self.info.as_ref().ok_or_else(|| unknown(b"INFO"))?.as_bytes()),
            _ => return Err(unknown(words.first().copied().unwrap_or_default())),
        })
    }

    fn kind(&self, key: &[u8]) -> &'static str {
        match self.data(key) {
            None => "none",
            Some(Data::String(_)) => "string",
            Some(Data::Hash(_)) => "hash",
            Some(Data::Sorted(_)) => "zset",
        }
    }

    fn set(&mut self, key: &[u8], value: &[u8]) -> Value {
        self.remove(key);
        let entry = Entry { data: Data::String(value.to_vec()), deadline: None };
        self.entries.insert(key.to_vec(), entry);
        Value::Okay
    }

    fn add(&mut self, key: &[u8], words: Words) -> Answer {
        let is_option = |word: &&&[u8]| matches!(**word, b"NX" | b"XX" | b"GT" | b"CH");
        let (options, members) = words.split_at(words.iter().take_while(is_option).count());
        let has = |option: &[u8]| options.contains(&option);
        let members = pairs(members)?.iter().map(|[score, member]| Ok((number(score)?, *member)));
        let members = members.collect::<Answer<Vec<(i64, _)>>>()?;
        self.change_sorted(key, |set| {
            let mut counted = 0;
            for (score, member) in members {
                let old = set.score(member);
                let applies = match old {
                    Some(old) => !has(b"NX") && if has(b"GT") { score > old } else { score != old },
                    None => !has(b"XX"),
                };
                if applies {
                    set.insert(member, score);
                    counted += usize::from(old.is_none() || has(b"CH"));
                }
            }
            counted
        })
    }

    fn publish(&mut self, channel: &[u8], payload: &[u8]) -> Value {
        let Some(listeners) = self.listeners.get(channel) else { return count(0) };
        self.published.extend(listeners.iter().map(|listener| Published {
            listener: *listener,
            channel: String::from_utf8_lossy(channel).into_owned(),
            payload: payload.to_vec(),
        }));
        count(listeners.len())
    }
}

fn listing<'a>(members: impl Iterator<Item = &'a (i64, Vec<u8>)>, options: Words) -> Answer {
    let (with_scores, most) = match *options {
        [b"LIMIT", b"0", most] => (false, most),
        [b"WITHSCORES", b"LIMIT", b"0", most] => (true, most),
        _ => return Err("ERR syntax error".into()),
    };
    Ok(array(members.take(number(most)?).flat_map(|(score, member)| {
        [bulk(member)].into_iter().chain(with_scores.then(|| Value::BulkString(digits(*score))))
    })))
}

/// The least and the greatest score in a range.
fn bounds(min: &[u8], max: &[u8]) -> Answer<(i64, i64)> {
    let bound = |word: &[u8], inwards| match word {
        b"-inf" => Ok(i64::MIN),
        b"+inf" => Ok(i64::MAX),
        [b'(', score @ ..] => number(score).map(|score: i64| score.saturating_add(inwards)),
        score => number(score),
    };
    Ok((bound(min, 1)?, bound(max, -1)?))
}

fn pairs<'a>(words: Words<'a>) -> Answer<&'a [[&'a [u8]; 2]]> {
    match words.as_chunks() {
        (pairs @ [_, ..], []) => Ok(pairs),
        _ => Err("ERR wrong number of arguments".into()),
    }
}

fn number<T: FromStr>(word: &[u8]) -> Answer<T> {
    let number = str::from_utf8(word).ok().and_then(|word| word.parse().ok());
    number.ok_or_else(|| "ERR value is not an integer or out of range".into())
}

fn unknown(name: &[u8]) -> String {
    format!("ERR unknown command '{}' in this form", name.escape_ascii())
}

fn whole_scan<'a>(found: impl Iterator<Item = &'a [u8]>) -> Value {
    array([bulk(b"0"), array(found.map(bulk))])
}

fn array(values: impl IntoIterator<Item = Value>) -> Value {
    Value::Array(values.into_iter().collect())
}

fn bulk(bytes: &[u8]) -> Value {
    Value::BulkString(bytes.to_vec())
}

fn optional(bytes: Option<&Vec<u8>>) -> Value {
    bytes.map_or(Value::Nil, |bytes| bulk(bytes))
}
