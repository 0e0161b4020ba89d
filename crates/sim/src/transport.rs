//! The simulator's clock, and the ways to call it: directly, by the SDK in process, and on a port.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_async::time::TimeSource;
use aws_smithy_runtime_api::client::behavior_version::BehaviorVersion;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::http::StatusCode;
use aws_types::SdkConfig;
use aws_types::region::Region;
use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::World;
use crate::api::Fault;
use crate::api::wire::{Reply, Request};
use crate::lambda::INVOCATION;

/// Runs a future on a clock that jumps to the next timer whenever nothing else can run.
///
/// # Panics
/// If the operating system refuses a runtime.
pub fn virtual_time<T>(work: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build();
    runtime.expect("a runtime with only a timer").block_on(work)
}

/// A handle to a [`World`] that moves with tokio's clock.
#[derive(Debug, Clone)]
pub struct Sim {
    world: Arc<Mutex<World>>,
    start: Instant,
    epoch: Timestamp,
    /// Someone other than a function has made a call, which may bring the next event forward.
    pub(crate) called: Arc<Notify>,
}

impl Sim {
    /// 2026-01-01T00:00:00Z, a Thursday.
    pub const EPOCH: Timestamp = Timestamp::constant(1_767_225_600, 0);

    /// An empty world on a fixed date, for [`virtual_time`]. The same seed gives the same run.
    pub fn new(seed: u64) -> Self {
        Self::at(seed, Self::EPOCH)
    }

    /// The same at another time.
    pub fn at(seed: u64, time: Timestamp) -> Self {
        Self::starting_at(seed, time)
    }

    /// An empty world on the system's clock, for other processes to call.
    pub fn real_time(seed: u64) -> Self {
        Self::starting_at(seed, Timestamp::now())
    }

    fn starting_at(seed: u64, epoch: Timestamp) -> Self {
        let world = Arc::new(Mutex::new(World::new(seed, epoch)));
        Self { world, start: Instant::now(), epoch, called: Arc::default() }
    }

    /// The world, brought up to the present. Don't hold it across an `await`.
    pub fn world(&self) -> MutexGuard<'_, World> {
        let mut world = self.world.lock().unwrap_or_else(PoisonError::into_inner);
        let now_ms = world.past_ms + self.start.elapsed().as_millis() as u64;
        world.advance_to(now_ms);
        world
    }

    /// The time of day.
    pub fn time(&self) -> Timestamp {
        self.epoch + self.start.elapsed()
    }

    /// When its world will reach this second.
    pub(crate) fn instant_at(&self, world: &World, second: u64) -> Instant {
        self.start + Duration::from_millis((second * 1000).saturating_sub(world.past_ms))
    }

    /// An SDK configuration that calls this world in process. Calls are recorded under `caller`.
    pub fn config(&self, caller: &str) -> SdkConfig {
        let connector = SharedHttpConnector::new(self.clone());
        let credentials = Credentials::new(caller, "simulated", None, None, "simulator");
        SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::from_static("us-east-1"))
            .credentials_provider(SharedCredentialsProvider::new(credentials))
            .endpoint_url("http://127.0.0.1")
            .time_source(self.clone())
            .http_client(http_client_fn(move |_, _| connector.clone()))
            .build()
    }

    /// Answers calls on a port until the listener fails. A call's access key is its caller.
    pub async fn serve(self, listener: tokio::net::TcpListener) -> std::io::Result<()> {
        let answer = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
            let reply = self.send(Request::new(&uri.to_string(), header, &body)).await;
            let reply = reply.unwrap_or_else(|| Reply::plain(502, "the reply was lost"));
            let response = Response::builder().status(reply.status);
            let response =
                reply.headers.iter().fold(response, |r, (name, value)| r.header(*name, value));
            response.body(axum::body::Body::from(reply.body)).unwrap_or_default()
        };
        axum::serve(listener, axum::Router::new().fallback(answer)).await
    }

    /// One try of a call, with no wire format. `action` is its name in IAM, and `answer` makes it.
    /// `None` is a lost reply. One that hangs never returns.
    pub async fn call<T>(
        &self,
        caller: &str,
        action: &str,
        answer: impl FnOnce(&mut World) -> Result<T, Fault>,
    ) -> Option<Result<T, Fault>> {
        self.exchange(action, |world| world.admit(caller, action).and_then(|()| answer(world)))
            .await
    }

    async fn send(&self, request: Request) -> Option<Reply> {
        self.exchange(&request.action(), |world| world.answer(&request)).await
    }

    /// Adds the latency, and the faults on the way there and back.
    async fn exchange<T>(&self, action: &str, answer: impl FnOnce(&mut World) -> T) -> Option<T> {
        let invocation = INVOCATION.try_with(Clone::clone).ok();
        let (_jitter, one_way, hangs, crashes, crashes_first, lost) = {
            let world = &mut *self.world();
            let crashes = invocation.is_some() && world.chance(world.faults.crash);
            (
                Jitter(world.jitter.u64(..)),
                Duration::from_millis(world.latency_ms / 2),
                world.chance(world.faults.timeout) || world.faults.hanging.contains(action),
                crashes,
                crashes && world.rng.bool(),
                world.chance(world.faults.lost_reply) || world.faults.replies_lost.contains(action),
            )
        };
        travel(one_way).await;
        let reply = (!hangs && !crashes_first).then(|| answer(&mut self.world()));
        match invocation {
            Some(invocation) if crashes => invocation.crash.notify_one(),
            Some(_) => {}
            None => self.called.notify_waiters(),
        }
        if hangs || crashes {
            std::future::pending::<()>().await;
        }
        travel(one_way).await;
        reply.filter(|_| !lost)
    }
}

/// The SDK draws a retry's jitter from the thread's generator, which it has other uses for too.
/// Seeding that as a try ends, however it ends, gives every client the same draw.
struct Jitter(u64);

impl Drop for Jitter {
    fn drop(&mut self) {
        fastrand::seed(self.0);
    }
}

/// Even a sleep of zero waits for the timer's next millisecond.
async fn travel(time: Duration) {
    if !time.is_zero() {
        sleep(time).await;
    }
}

impl TimeSource for Sim {
    fn now(&self) -> SystemTime {
        self.time().into()
    }
}

impl HttpConnector for Sim {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let path = request.uri().trim_start_matches("http://127.0.0.1");
        let body = request.body().bytes().unwrap_or_default();
        let request = Request::new(path, |name| request.headers().get(name), body);
        let sim = self.clone();
        HttpConnectorFuture::new(async move {
            let lost = || ConnectorError::io("the connection was reset".into());
            let reply = sim.send(request).await.ok_or_else(lost)?;
            let status = StatusCode::try_from(reply.status).map_err(|_| lost())?;
            let mut response = HttpResponse::new(status, reply.body.into());
            for (name, value) in reply.headers {
                response.headers_mut().insert(name, value);
            }
            Ok(response)
        })
    }
}
