//! ECS's call on capacity providers.

use super::{Fault, Page, Paging};
use crate::World;

/// The most that one page holds.
const PAGE: usize = 10;

#[derive(Debug)]
pub struct CapacityProvider<'a> {
    pub name: &'a str,
    pub group: &'a str,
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
        let is_asked = |name: &String| names.is_none_or(|names| names.contains(name));
        let groups = self.groups.iter().enumerate();
        let groups = groups.filter(|(_, g)| g.capacity_provider.as_ref().is_some_and(is_asked));
        let page = self.page(paging, PAGE, groups.map(|(index, _)| index).collect())?;
        Ok(page.map(|index| {
            let group = &self.groups[index];
            let managed = group.managed.as_ref();
            CapacityProvider {
                name: group.capacity_provider.as_deref().unwrap_or_default(),
                group: &group.name,
                target_percent: managed.map(|managed| managed.target_percent),
                protects_hosts: managed.is_some_and(|managed| managed.protects_hosts),
                drains: group.is_drained_by_ecs(),
            }
        }))
    }
}
