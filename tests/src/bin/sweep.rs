//! Runs the fault sweeps, and checks scenario files against the guarantees.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::{fs, io};

use ballast_tests::check::{Case, Verdict, judge, judge_with_timeline};
use ballast_tests::expected;
use ballast_tests::sweep::{Target, by_breach, on_all_cores, shrink, sweep};

/// A simulation spends a quarter of its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USAGE: &str = "usage:
  sweep SWEEP SEEDS [FIRST]        judge these seeds
  sweep show SWEEP SEED            print a seed's scenario file
  sweep shrink SWEEP SEED          write a small file for each of a seed's breaches
  sweep check FILE [MODE [SEED]]   judge a scenario file, and print its timeline
  sweep expect                     renew tests/expected-failures.txt
SWEEP is draining, scaling, rollouts or everyday.";
const SHRUNK: &str = "target/shrunk";

/// Whether all passed.
type Outcome = Result<bool, Box<dyn Error>>;

fn main() -> ExitCode {
    let args =
        Vec::from_iter(std::env::args_os().skip(1).map(|a| a.to_string_lossy().into_owned()));
    match run(&Vec::from_iter(args.iter().map(String::as_str)), &mut io::stdout().lock()) {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(2)
        }
    }
}

fn run(args: &[&str], out: &mut impl Write) -> Outcome {
    let target = |name: &str| Target::ALL.into_iter().find(|t| t.name() == name).ok_or(USAGE);
    let number = |text: &str| text.parse::<u32>().map(u64::from).map_err(|_| USAGE);
    match *args {
        ["expect"] => writeln!(out, "wrote {}", expected::renew()?.display())?,
        ["show", name, seed] => write!(out, "{}", target(name)?.play(number(seed)?).0)?,
        ["shrink", name, seed] => return write_shrunk(target(name)?, number(seed)?, out),
        ["check", file, ref rest @ ..] if rest.len() <= 2 => {
            let text = fs::read_to_string(file).map_err(|error| error.to_string());
            let case = text.and_then(|text| Case::read(&text));
            let mut case = case.map_err(|error| format!("{file}: {error}"))?;
            if let Some(&mode) = rest.first() {
                case.header.mode = serde_json::from_value(mode.into())?;
            }
            case.header.seed = rest.get(1).map_or(Ok(case.header.seed), |seed| number(seed))?;
            return check(case, out);
        }
        [name, count, ref first @ ..] if first.len() <= 1 => {
            let first = first.first().map_or(Ok(0), |first| number(first))?;
            return summarise(&sweep(target(name)?, first..first + number(count)?), out);
        }
        _ => return Err(USAGE.into()),
    }
    Ok(true)
}

fn summarise(verdicts: &[(u64, Verdict)], out: &mut impl Write) -> Outcome {
    for (seed, verdict) in verdicts {
        verdict.violations.iter().try_for_each(|found| writeln!(out, "seed {seed}: {found}"))?;
        verdict.misses.iter().try_for_each(|miss| writeln!(out, "seed {seed}: {miss}"))?;
        if verdict.levelled_off {
            writeln!(out, "seed {seed}: a group's peak rose for hours, and then levelled off")?;
        }
    }
    let mut guarantees = BTreeMap::<_, BTreeSet<_>>::new();
    for (breach, seeds) in by_breach(verdicts) {
        writeln!(out, "{breach}: {} seeds, first {}", seeds.len(), seeds[0])?;
        guarantees.entry(breach.guarantee()).or_default().extend(seeds);
    }
    for (number, seeds) in guarantees.iter().filter_map(|(n, seeds)| Some(((*n)?, seeds.len()))) {
        writeln!(out, "guarantee {number} is broken in {seeds} seeds")?;
    }
    let sum =
        |of: fn(&Verdict) -> u64| verdicts.iter().map(|(_, verdict)| of(verdict)).sum::<u64>();
    let failing = sum(|verdict| u64::from(!verdict.has_passed()));
    writeln!(
        out,
        "{failing} of {} seeds fail; {} calls, {} releases, {} cut by a late registration",
        verdicts.len(),
        sum(|verdict| verdict.calls),
        sum(|verdict| verdict.releases as u64),
        sum(|verdict| verdict.late_registrations as u64),
    )?;
    Ok(failing == 0)
}

fn write_shrunk(target: Target, seed: u64, out: &mut impl Write) -> Outcome {
    let (draft, Verdict { violations, .. }) = target.play(seed);
    for (breach, small) in on_all_cores(&violations, |v| (v.breach, shrink(&draft, v.breach))) {
        let path = Path::new(SHRUNK).join(format!("{}-{seed}-{breach}.toml", target.name()));
        fs::create_dir_all(SHRUNK)?;
        fs::write(&path, small.to_string())?;
        writeln!(out, "wrote {}", path.display())?;
    }
    if violations.is_empty() {
        writeln!(out, "seed {seed} breaks no guarantee")?;
    }
    Ok(violations.is_empty())
}

fn check(mut case: Case, out: &mut impl Write) -> Outcome {
    let (mut verdict, timeline) = judge_with_timeline(&case)?;
    // Trying guarantee 6 changes a run, so a file that doesn't ask for that is played again for it.
    if case.header.twice_every.is_none() {
        case.header.twice_every = Some(1);
        let found = judge(&case)?.violations.into_iter();
        verdict.violations.extend(found.filter(|found| found.breach.guarantee() == Some(6)));
    }
    writeln!(out, "{timeline}")?;
    verdict.violations.iter().try_for_each(|found| writeln!(out, "breaks {found}"))?;
    verdict.misses.iter().try_for_each(|miss| writeln!(out, "misses a bound: {miss}"))?;
    if verdict.has_passed() {
        writeln!(out, "it breaks no guarantee and misses no bound")?;
    }
    Ok(verdict.has_passed())
}
