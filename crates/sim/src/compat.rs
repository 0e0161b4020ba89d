//! The short forms that know one group, hosts by their size alone, and services with no options.

use crate::{GROUP, Group, Home, HostSpec, HostType, ServiceOptions, ServiceSpec, World};

impl Group {
    /// What it launches: its `types` or, with none, a made-up type for each of its `kinds`.
    #[doc(hidden)]
    pub fn launch_types(&self) -> Vec<HostType> {
        match self.types.is_empty() {
            true => self.kinds.iter().cloned().map(HostType::from).collect(),
            false => self.types.clone(),
        }
    }
}

impl World {
    /// Adds hosts of the group's kinds that are in service and registered, and returns their ids.
    pub fn add_hosts(&mut self, count: u32) -> Vec<String> {
        self.add_hosts_to(GROUP, count)
    }

    /// Adds a host that is in service, in the zone of this index or else in the smallest. It
    /// registers after its boot time.
    pub fn add_host(&mut self, spec: HostSpec, zone: Option<usize>) -> String {
        if spec.boot_seconds == Some(0) {
            return self.add_host_to(Home::Group(GROUP), spec.into(), zone);
        }
        let index = self.add_instance(Home::Group(GROUP), spec.into(), zone);
        self.instances[index].id.clone()
    }

    /// Adds a service. As many of its tasks as fit are running at once.
    pub fn add_service(&mut self, spec: ServiceSpec) {
        self.add_service_with(spec, ServiceOptions::default());
    }

    /// Adds a service with one task running on each of these hosts that has room for it.
    pub fn add_service_on(&mut self, spec: ServiceSpec, hosts: &[String]) {
        let starts_on = Some(hosts.to_vec());
        self.add_service_with(spec, ServiceOptions { starts_on, ..ServiceOptions::default() });
    }

    /// Starts a rolling deployment of a new revision of a service's task definition.
    pub fn deploy(&mut self, service: &str) {
        self.deploy_revision(service, None, None);
    }
}
