//! ECS's call on capacity providers.

use super::{Fault, Page, Paging};
use crate::{MANAGED_INSTANCES, World};

/// The most that one page holds.
const PAGE: usize = 10;

#[derive(Debug, Default)]
pub struct CapacityProvider<'a> {
    pub name: &'a str,
    /// `None` for ECS Managed Instances.
    pub group: Option<&'a str>,
    /// `None` without managed scaling.
    pub target_percent: Option<u32>,
    pub protects_hosts: bool,
    pub drains: bool,
}

impl World {
    /// With no names, all of them.
    pub fn describe_capacity_providers(
        &mut self,
        names: Option<&[String]>,
        paging: Paging<'_>,
    ) -> Result<Page<CapacityProvider<'_>>, Fault> {
        let is_asked = |name: &str| names.is_none_or(|names| names.iter().any(|n| n == name));
        let of_groups = self.groups.iter().map(|group| group.capacity_provider.as_deref());
        let all = of_groups.chain([self.has_managed_instances.then_some(MANAGED_INSTANCES)]);
        let asked = all.enumerate().filter(|(_, name)| name.is_some_and(is_asked));
        let page = self.page(paging, PAGE, asked.map(|(index, _)| index).collect())?;
        Ok(page.map(|index| {
            let Some(group) = self.groups.get(index) else {
                return CapacityProvider { name: MANAGED_INSTANCES, ..CapacityProvider::default() };
            };
            let managed = group.managed.as_ref();
            CapacityProvider {
                name: group.capacity_provider.as_deref().unwrap_or_default(),
                group: Some(&group.name),
                target_percent: managed.map(|managed| managed.target_percent),
                protects_hosts: managed.is_some_and(|managed| managed.protects_hosts),
                drains: group.is_drained_by_ecs(),
            }
        }))
    }
}
