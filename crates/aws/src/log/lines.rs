//! Writes `tracing`'s events, Ballast's and its libraries', as lines of JSON.
//!
//! `tracing-subscriber`'s own JSON would turn `hosts`, `tasks` and the embedded metrics into text.

use std::fmt::Debug;
use std::io::Write;

use ballast_core::log::Decision;
use ballast_core::settings::Variables;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets, filter_fn};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use super::{JSON_FIELD, TARGET, log_decision};

/// `lambda_runtime` runs each invocation in a span of this target, with this field.
const INVOCATION_TARGET: &str = "lambda_runtime::layers::trace";
const REQUEST_ID: &str = "requestId";

/// Sends the process's log to standard output. Ballast's own lines are always written, as metrics
/// and alarms depend on them; `AWS_LAMBDA_LOG_LEVEL`, or else `RUST_LOG`, picks the libraries'.
pub fn start_logging(vars: Variables<'_>) {
    let wanted =
        |name| vars.optional(name, "a level or TARGET=LEVEL, comma-separated", read_filter);
    let wanted =
        wanted("AWS_LAMBDA_LOG_LEVEL").transpose().or_else(|| wanted("RUST_LOG").transpose());
    let libraries = wanted.clone().and_then(Result::ok).unwrap_or_else(errors_only);
    let filter = filter_fn(move |line| {
        [TARGET, INVOCATION_TARGET].contains(&line.target())
            || libraries.would_enable(line.target(), line.level())
    });
    // A program that has its own subscriber keeps it.
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(filter).with(Lines),
    );
    // A mistyped filter is no reason to leave hosts undrained.
    if let Some(Err(error)) = wanted {
        log_decision(&Decision::new(ballast_core::log::Level::Warn, "report", error));
    }
}

fn errors_only() -> Targets {
    Targets::new().with_default(Level::ERROR)
}

/// `Targets`' own parser takes a mistyped level for the name of a library, and says nothing.
fn read_filter(text: &str) -> Option<Targets> {
    let mut parts = text.split(',').map(str::trim).filter(|part| !part.is_empty());
    parts.try_fold(errors_only(), |filter, part| match part.split_once('=') {
        Some((target, level)) => {
            Some(filter.with_target(target, level.parse::<LevelFilter>().ok()?))
        }
        // Lambda's highest level, which `tracing` lacks.
        None if part.eq_ignore_ascii_case("fatal") => Some(filter),
        None => Some(filter.with_default(part.parse::<LevelFilter>().ok()?)),
    })
}

/// One line: the time, Ballast's version, the invocation if there is one, then the fields.
pub(crate) fn stamped(request_id: Option<&Value>, fields: impl Serialize) -> String {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Line<'a, T> {
        timestamp: String,
        version: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        request_id: Option<&'a Value>,
        #[serde(flatten)]
        fields: T,
    }
    let timestamp = format!("{:.3}", Timestamp::now());
    let line = Line { timestamp, version: env!("CARGO_PKG_VERSION"), request_id, fields };
    serde_json::to_string(&line).unwrap_or_default()
}

struct Lines;

struct RequestId(Value);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Lines {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let span = context.span(id).filter(|span| span.metadata().target() == INVOCATION_TARGET);
        let Some(span) = span else { return };
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        span.extensions_mut().insert(RequestId(fields.0.remove(REQUEST_ID).unwrap_or_default()));
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let Fields(mut fields) = fields;
        let metadata = event.metadata();
        if metadata.target() == TARGET {
            let json = fields.get(JSON_FIELD).and_then(Value::as_str).unwrap_or_default();
            fields = serde_json::from_str(json).unwrap_or_default();
        } else {
            fields.insert("target".into(), metadata.target().into());
        }
        fields.insert("level".into(), metadata.level().as_str().into());
        let mut spans = context.event_scope(event).into_iter().flatten();
        let request_id =
            spans.find_map(|span| Some(span.extensions().get::<RequestId>()?.0.clone()));
        // A lost log line must not fail work that is done.
        let _ = writeln!(std::io::stdout(), "{}", stamped(request_id.as_ref(), fields));
    }
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
