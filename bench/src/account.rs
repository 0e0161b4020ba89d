//! A simulated account on loopback, over plain HTTP and behind TLS.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use ballast_sim::{HostType, Sim, TaskSpec};
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// The CPU units and MiB of a slot.
pub(crate) const SHAPE: (u32, u32) = (256, 512);
const SLOTS_PER_HOST: u32 = 7;

/// Each has ports of its own, so that it costs a connection and a full handshake, as on AWS.
const ENDPOINTS: [&str; 4] = [
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_AUTO_SCALING",
    "AWS_ENDPOINT_URL_CLOUDWATCH",
    "AWS_ENDPOINT_URL_SQS",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wire {
    Http,
    Tls,
}

pub(crate) struct Account {
    sim: Sim,
    hosts: Vec<String>,
    /// For each service, its variable and its ports by [`Wire`].
    ports: Vec<(&'static str, [u16; 2])>,
}

impl Account {
    /// `keys` holds `server.pem` and `server.key`.
    pub(crate) fn open(hosts: u32, keys: &Path) -> Result<Self> {
        let sim = Sim::real_time(0);
        let hosts = {
            let mut world = sim.world();
            (world.latency_ms, world.rate_limits, world.capability_attributes) = (0, false, 70);
            let (cpu, memory_mib) = (SHAPE.0 * SLOTS_PER_HOST, SHAPE.1 * SLOTS_PER_HOST);
            world.groups[0].types = vec![HostType::sized(cpu, memory_mib)];
            world.add_hosts(hosts)
        };
        let mut ports = Vec::new();
        for variable in ENDPOINTS {
            let ((http_listener, http), (tls_listener, tls)) = (listen()?, listen()?);
            tokio::spawn(sim.clone().serve(http_listener));
            tokio::spawn(terminate_tls(tls_listener, acceptor(keys)?, http));
            ports.push((variable, [http.port(), tls.port()]));
        }
        Ok(Self { sim, hosts, ports })
    }

    /// The variables that point the SDK here: by name, so that it pays for the resolver too.
    pub(crate) fn endpoints(&self, wire: Wire) -> impl Iterator<Item = (&str, String)> {
        self.ports.iter().map(move |&(variable, [http, tls])| match wire {
            Wire::Http => (variable, format!("http://localhost:{http}")),
            Wire::Tls => (variable, format!("https://localhost:{tls}")),
        })
    }

    /// Starts to end a host whose job never finishes, and returns the notice as an SQS event.
    pub(crate) fn terminate_busy_host(&self) -> Result<String> {
        let mut world = self.sim.world();
        world.run_job(&self.hosts[0], TaskSpec::sized(SHAPE.0, SHAPE.1), None);
        world.terminate(&self.hosts[0], true);
        // The notice comes a second later.
        world.live_through(2);
        let body = world.queue.bodies().pop().context("the hook sent no notice")?;
        Ok(json!({"Records": [{"messageId": "1", "body": body}]}).to_string())
    }

    /// Whether the free slots were published once, with the right value, since the last call.
    pub(crate) fn took_the_metric(&self) -> bool {
        let slots = self.hosts.len() as f64 * f64::from(SLOTS_PER_HOST);
        let mut samples = std::mem::take(&mut self.sim.world().record.metrics);
        samples.retain(|sample| sample.name == "SchedulableContainers");
        matches!(&samples[..], [sample] if sample.value == slots)
    }

    /// Whether the host was drained and the chain's next message sent since the last call. The host
    /// is then made active again, so that the same notice means the same work.
    pub(crate) fn took_a_drain_step(&self) -> bool {
        let mut world = self.sim.world();
        world.set_status(&self.hosts[0], "ACTIVE");
        let calls = std::mem::take(&mut world.record.calls);
        ["ecs:UpdateContainerInstancesState", "sqs:SendMessage"]
            .iter()
            .all(|wanted| calls.keys().any(|(_, action)| action == wanted))
    }
}

/// A free loopback port. Its connections inherit the absence of Nagle's 40 ms stalls.
pub(crate) fn listen() -> Result<(TcpListener, SocketAddr)> {
    let socket = TcpSocket::new_v4()?;
    socket.set_nodelay(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let address = socket.local_addr()?;
    Ok((socket.listen(16)?, address))
}

fn acceptor(keys: &Path) -> Result<TlsAcceptor> {
    let certificate = CertificateDer::from_pem_file(keys.join("server.pem"))?;
    let key = PrivateKeyDer::from_pem_file(keys.join("server.key"))?;
    #[expect(deprecated, reason = "ring is the provider that the functions use")]
    let provider = tokio_rustls::rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)?;
    Ok(Arc::new(config).into())
}

async fn terminate_tls(listener: TcpListener, acceptor: TlsAcceptor, plain: SocketAddr) {
    while let Ok((client, _)) = listener.accept().await {
        let handshake = acceptor.accept(client);
        tokio::spawn(async move {
            let (mut client, mut server) = (handshake.await?, TcpStream::connect(plain).await?);
            server.set_nodelay(true)?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await
        });
    }
}
