//! Makes a failing case small: it drops or halves one thing at a time, and keeps each change after
//! which the case still fails in the same way.

use serde_json::Value;

use super::Draft;
use crate::check::{Breach, Case, judge};

/// Without these it would be another case, and not a smaller one.
const FIXED: [&str; 4] = ["mode", "seed", "drainer_only", "minutes"];
const AMOUNTS: [&str; 6] = ["count", "tasks", "max", "high", "low", "zones"];
/// The keys that hold a minute, or a list of them, which the end of the scenario must follow.
const STARTS: [&str; 6] =
    ["at", "new_image_at", "deploy_at", "refresh_at", "fail_at", "roll_back_at"];

/// The smallest draft found that has the breach. It is `draft` itself if that doesn't.
pub fn shrink(draft: &Draft, breach: Breach) -> Draft {
    shrink_while(draft, |draft| {
        let verdict = judge(&Case::read(&draft.to_string()).ok()?).ok()?;
        Some(verdict.violations.iter().find(|violation| violation.breach == breach)?.at)
    })
}

/// `fails_at` gives the second at which a draft fails, if it does.
fn shrink_while(draft: &Draft, fails_at: impl Fn(&Draft) -> Option<u64>) -> Draft {
    let mut best = Draft::parse(&draft.to_string()).unwrap_or_else(|_| draft.clone());
    let Some(mut second) = fails_at(&best) else { return best };
    loop {
        let before = best.clone();
        // An edit that is kept puts the next one at its own index.
        let mut index = 0;
        while let Some(candidate) = candidates(&best, second).into_iter().nth(index) {
            match fails_at(&candidate).filter(|_| candidate != best) {
                Some(at) => (best, second) = (candidate, at),
                None => index += 1,
            }
        }
        if best == before {
            return best;
        }
    }
}

/// The largest changes come first, as they make the later tries quick.
fn candidates(draft: &Draft, fails_at: u64) -> Vec<Draft> {
    let Draft { header, scenario } = draft;
    let mut shorter = scenario.clone();
    let minutes = (fails_at / 60 + 1).min(scenario["minutes"].as_u64().unwrap_or(u64::MAX));
    shorter["minutes"] = minutes.into();
    drop_from(&mut shorter, minutes as f64);

    let headers = smaller(header, "").into_iter().map(|header| (header, scenario.clone()));
    let scenarios = smaller(scenario, "").into_iter().map(|scenario| (header.clone(), scenario));
    let all = [(header.clone(), shorter)].into_iter().chain(headers).chain(scenarios);
    all.map(|(header, scenario)| Draft { header, scenario }).collect()
}

/// Each value that is one step smaller. `key` is the one that it is under.
fn smaller(value: &Value, key: &str) -> Vec<Value> {
    let mut all = Vec::new();
    match value {
        Value::Object(table) => {
            let open = || table.iter().filter(|(key, _)| !FIXED.contains(&key.as_str()));
            for (key, _) in open() {
                let mut table = table.clone();
                table.remove(key);
                all.push(table.into());
            }
            for (key, inner) in open() {
                all.extend(smaller(inner, key).into_iter().map(|inner| with(value, key, inner)));
            }
        }
        Value::Array(items) => {
            let sizes = std::iter::successors(Some(items.len() / 2), |size| Some(size / 2));
            for size in sizes.take_while(|&size| size > 0) {
                for start in (0..items.len()).step_by(size) {
                    let rest = items.get(start + size..).unwrap_or_default();
                    all.push([&items[..start], rest].concat().into());
                }
            }
            for (index, item) in items.iter().enumerate() {
                all.extend(smaller(item, key).into_iter().map(|item| with(value, index, item)));
            }
        }
        Value::Number(number) => match number.as_u64() {
            Some(amount @ 2..) if AMOUNTS.contains(&key) => all.push((amount / 2).into()),
            None if key != "chance" => all.extend(number.as_f64().map(|n| (n as u64).into())),
            _ => {}
        },
        _ => {}
    }
    all
}

fn with(outer: &Value, index: impl serde_json::value::Index, inner: Value) -> Value {
    let mut outer = outer.clone();
    outer[index] = inner;
    outer
}

/// Drops all that begins at this minute or later.
fn drop_from(value: &mut Value, minute: f64) {
    let is_late = |value: &Value| value.as_f64().is_some_and(|at| at >= minute);
    match value {
        Value::Object(table) => table.retain(|key, inner| {
            let is_start = STARTS.contains(&key.as_str());
            if let Some(items) = inner.as_array_mut() {
                items.retain(|item| !(is_late(&item["at"]) || is_start && is_late(item)));
            }
            drop_from(inner, minute);
            !(is_start && is_late(inner))
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| drop_from(item, minute)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sweep::Target;

    #[test]
    fn only_what_the_failure_needs_is_left() {
        let draft = "#! seed = 7\n#! twice_every = 1\nminutes = 90\n\
            service = [{ name = 'a', deploy_at = [5, 80] }, { name = 'b', tasks = 40, cpu = 9 }]\n\
            fault = [{ kind = 'lose', at = 2.5, count = 3 }, { kind = 'lose', at = 70 }]";
        let fails_at = |draft: &Draft| {
            let mut services = draft.scenario["service"].as_array()?.iter();
            let is_large = services.any(|service| service["tasks"].as_u64() >= Some(7));
            (is_large && draft.scenario["fault"][0]["at"].as_f64()? < 3.0).then_some(600)
        };
        assert_eq!(
            shrink_while(&Draft::parse(draft).unwrap(), fails_at).to_string(),
            "#! seed = 7\nminutes = 11\n\n[[service]]\ntasks = 10\n\n[[fault]]\nat = 2\n"
        );
    }

    #[test]
    fn a_seed_shrinks_to_a_short_file_with_the_same_breach() {
        // A drainer that is invoked too late for its hook fails whatever its rules are.
        let mut draft = Target::Draining.draft(1);
        draft.scenario["minutes"] = 200.into();
        draft.scenario["fault"].as_array_mut().unwrap().extend([
            serde_json::json!({"kind": "drainer-throttled", "at": 100}),
            serde_json::json!({"kind": "terminate", "at": 101}),
        ]);
        draft.scenario["settings"]["DRAINING_TIMEOUT"] = 7200.into();
        let small = shrink(&draft, Breach::CutEarly).to_string();
        let verdict = judge(&Case::read(&small).unwrap()).unwrap();
        assert!(verdict.violations.iter().any(|found| found.breach == Breach::CutEarly), "{small}");
        assert!(small.lines().count() < 25 && draft.to_string().lines().count() > 60, "{small}");
    }
}
