//! A built function, driven over Lambda's Runtime API.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use axum::http::{StatusCode, Uri};
use axum::routing::get;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

/// The id of every invocation.
pub const REQUEST_ID: &str = "request-1";
const TIMEOUT: Duration = Duration::from_secs(60);

/// A function's process. Dropping it ends it.
pub struct Process {
    child: Child,
    events: UnboundedSender<String>,
    /// The lines of its log. A thread reads them, or a full pipe would block it.
    lines: mpsc::Receiver<String>,
    results: mpsc::Receiver<Result<Value, Value>>,
}

impl Process {
    /// Starts a binary with the templates' variables, then these, and no way out but `endpoint`.
    pub fn start(binary: &str, endpoint: &str, variables: &[(&str, &str)]) -> Self {
        let (events, waiting) = unbounded_channel::<String>();
        let (finish, results) = mpsc::channel();
        let waiting = Arc::new(Mutex::new(waiting));
        let next = async move || {
            let event = waiting.lock().await.recv().await.unwrap_or_default();
            let deadline = (Timestamp::now() + TIMEOUT).as_millisecond().to_string();
            let id = ("lambda-runtime-aws-request-id", REQUEST_ID.to_owned());
            ([id, ("lambda-runtime-deadline-ms", deadline)], event)
        };
        let result = async move |uri: Uri, body: String| {
            let body = body.parse().unwrap();
            let _ =
                finish.send(if uri.path().ends_with("/response") { Ok(body) } else { Err(body) });
            StatusCode::ACCEPTED
        };
        let api = axum::Router::new().route("/2018-06-01/runtime/invocation/next", get(next));
        let api = crate::port::spawn(|port| axum::serve(port, api.fallback(result)).into_future());

        let mut command = Command::new(binary);
        command.env_clear().envs(ballast_lab::WIRING).envs([
            ("AWS_LAMBDA_RUNTIME_API", &*api),
            ("AWS_LAMBDA_FUNCTION_NAME", "test"),
            ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128"),
            ("AWS_ENDPOINT_URL", endpoint),
            ("AWS_ACCESS_KEY_ID", "function"),
            ("AWS_SECRET_ACCESS_KEY", "dummy"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        command.envs(variables.iter().copied()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (log, (send, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            log.lines().map_while(Result::ok).try_for_each(|l| send.send(l))
        });
        Self { child, events, lines, results }
    }

    /// The function's reply, or its error.
    pub fn invoke(&self, event: &Value) -> Result<Value, Value> {
        self.events.send(event.to_string()).unwrap();
        self.results.recv_timeout(TIMEOUT).expect("the function should reply")
    }

    /// Starts an invocation, and returns the log's first line, which must come before the reply.
    pub fn first_line_before_the_reply(&self, event: &Value) -> Value {
        self.events.send(event.to_string()).unwrap();
        let line = self.lines.recv_timeout(TIMEOUT).unwrap();
        assert!(self.results.recv_timeout(Duration::from_millis(200)).is_err(), "it has replied");
        line.parse().expect(&line)
    }

    /// Ends it, and returns its log, in which every line must be JSON.
    pub fn log(mut self) -> Vec<Value> {
        self.child.kill().unwrap();
        self.lines.iter().map(|line| line.parse().expect(&line)).collect()
    }

    /// Waits for it to refuse to start, and returns what it said.
    pub fn refusal(mut self) -> String {
        // One that starts after all gets its event, and fails the test rather than hang it.
        self.events.send("{}".into()).unwrap();
        while self.child.try_wait().unwrap().is_none() {
            assert!(self.results.recv_timeout(Duration::from_millis(20)).is_err(), "it started");
        }
        assert_eq!(self.child.wait().unwrap().code(), Some(1));
        let mut said = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut said).unwrap();
        said
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
