//! The long fault sweep: `sweep draining|scaling SEEDS [FIRST]`.

use std::process::ExitCode;

use ballast_tests::sweep::{Target, sweep};

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let target = match args.first().map(String::as_str) {
        Some("draining") => Some(Target::Draining),
        Some("scaling") => Some(Target::Scaling),
        _ => None,
    };
    let count = args.get(1).and_then(|count| count.parse::<u32>().ok());
    let first = args.get(2).map_or(Some(0), |first| first.parse::<u32>().ok());
    let (Some(target), Some(count), Some(first)) = (target, count, first) else {
        eprintln!("usage: sweep draining|scaling SEEDS [FIRST]");
        return ExitCode::from(2);
    };

    let summary = sweep(target, first.into()..u64::from(first) + u64::from(count));
    summary.failures.first().into_iter().for_each(|failure| println!("{failure}\n"));
    for failure in summary.failures.iter().skip(1) {
        failure.violation.lines().for_each(|line| println!("seed {}: {line}", failure.seed));
    }
    for (promise, seeds) in summary.by_promise() {
        println!("{promise} is broken in {seeds} of the seeds");
    }
    println!(
        "{count} seeds, {} violations; {} calls, {} releases, {} cut by a late registration",
        summary.failures.len(),
        summary.calls,
        summary.releases,
        summary.late_registrations,
    );
    ExitCode::from(u8::from(!summary.failures.is_empty()))
}
