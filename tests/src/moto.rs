//! moto: an emulator of AWS that others wrote, for a second opinion on the wire formats.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

/// A moto server. Dropping it ends it.
pub struct Moto {
    server: Child,
    /// Where it listens.
    pub url: String,
}

impl Moto {
    /// Needs `moto_server` on the path.
    pub fn start() -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = Command::new("moto_server");
        command.args(["-H", "127.0.0.1", "-p", &address.port().to_string()]);
        let server = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let server = server.expect("moto_server should be on PATH: scripts/tools installs it");
        let moto = Self { server, url: format!("http://{address}") };
        let listens = (0..600).any(|_| {
            std::thread::sleep(Duration::from_millis(100));
            TcpStream::connect(address).is_ok()
        });
        assert!(listens, "moto did not start");
        moto
    }

    /// moto takes the service from the signature's scope, and checks no more of it.
    fn post(&self, service: &str) -> ureq::RequestBuilder<ureq::typestate::WithBody> {
        let scope = format!("Credential=dummy/20260101/us-east-1/{service}/aws4_request");
        let request = ureq::post(&self.url).config().proxy(None).build();
        request.header("authorization", format!("AWS4-HMAC-SHA256 {scope}, Signature=0"))
    }

    /// Calls ECS.
    pub fn ecs(&self, operation: &str, input: Value) {
        let target = format!("AmazonEC2ContainerServiceV20141113.{operation}");
        let request = self.post("ecs").header("x-amz-target", target);
        request.content_type("application/x-amz-json-1.1").send(input.to_string()).unwrap();
    }

    /// `parameters` is "Name=value Name=value".
    pub fn query(&self, service: &str, parameters: &str) -> String {
        let form = parameters.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        self.post(service).send_form(form).unwrap().body_mut().read_to_string().unwrap()
    }

    /// From now on, every call's signature and permission are checked.
    pub fn check_callers(&self) {
        let request = ureq::post(format!("{}/moto-api/reset-auth", self.url));
        request.config().proxy(None).build().send("0").unwrap();
    }

    /// Registers an instance in the cluster `shop`.
    pub fn register(&self, id: &str) {
        let document = json!({"instanceId": id}).to_string();
        let input = json!({"cluster": "shop", "instanceIdentityDocument": document});
        self.ecs("RegisterContainerInstance", input);
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

/// The text of each element of this name.
pub fn elements<'a>(xml: &'a str, name: &str) -> Vec<&'a str> {
    let opening = format!("<{name}>");
    xml.split(&opening).skip(1).map(|rest| rest.split('<').next().unwrap()).collect()
}

/// The parameters of a launch. moto gives such a host 4096 CPU units.
pub const IMAGE: &str = "ImageId=ami-12c6146b InstanceType=m5.large";
