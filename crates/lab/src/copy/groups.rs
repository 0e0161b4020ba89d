//! A copy's groups and hosts.

use std::collections::BTreeSet;

use ballast_core::model::{Group, Host, Provider};
use ballast_sim::zone_name;

use super::Original;
use super::file::File;
use super::kind::Kind;
use crate::InputError;
use crate::scenario::{QUOTA, distinct_names};

/// Where each real host goes in the copy.
pub(super) struct Layout<'a> {
    pub(super) original: &'a Original,
    /// In the order that numbers them, with like hosts together.
    pub(super) hosts: Vec<(Place, &'a Host)>,
    /// The groups' names in the copy.
    names: Vec<String>,
}

/// What the hosts of one `[[hosts]]` table share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    /// `None` for a host that is in no group of the copy.
    group: Option<usize>,
    kind: Kind,
    zone: Option<usize>,
    keep: bool,
}

impl<'a> Layout<'a> {
    pub(super) fn of(original: &'a Original) -> Self {
        let hosts = original.snapshot.hosts.iter();
        let mut hosts =
            Vec::from_iter(hosts.filter_map(|host| Some((place(original, host)?, host))));
        hosts.sort_by(|a, b| a.0.cmp(&b.0));
        let names =
            distinct_names(original.snapshot.groups.iter().map(|group| group.name.as_str()));
        Self { original, hosts, names }
    }

    /// Every group's zones. The simulator names the first `us-east-1a`, and so on.
    pub(super) fn zones(&self) -> BTreeSet<&'a str> {
        self.original.snapshot.groups.iter().flat_map(zones).collect()
    }

    /// The name of a group's capacity provider. Its hosts tell it where the providers weren't read.
    pub(super) fn provider_name(&self, group: usize) -> Option<&str> {
        let listed =
            provider(self.original, &self.original.snapshot.groups[group]).map(|(name, _)| name);
        listed.or_else(|| self.members(group).find_map(|place| place.kind.provider()))
    }

    pub(super) fn write(&self, file: &mut File) -> Result<(), InputError> {
        (0..self.names.len()).for_each(|group| self.write_group(group, file));
        for like in self.hosts.chunk_by(|a, b| a.0 == b.0) {
            let Place { group, kind, zone, keep } = &like[0].0;
            file.table("[[hosts]]")
                .optional("group", group.map(|group| self.names[group].as_str()))
                .optional("outside", group.is_none().then_some("ec2"))
                .key("count", like.len() as u32)
                .optional("zone", zone.map(zone_name))
                .if_any("keep", *keep);
            let awsvpc_tasks = like.iter().map(|(_, host)| {
                host.tasks.iter().flatten().filter(|task| task.shape.awsvpc).count() as u32
            });
            kind.write(awsvpc_tasks.max().unwrap_or(0), &self.original.settings, file);
        }
        if self.hosts.iter().any(|(place, _)| place.group.is_none()) {
            file.guess("The hosts that are in none of these groups stay as they are.");
        }
        let weighted = self.original.snapshot.groups.iter().filter(|seen| seen.weighted);
        file.guess_about(
            "Each host counts as one, whatever its weight, in",
            &Vec::from_iter(weighted.map(|seen| &*seen.name)),
        );
        self.write_empty_groups(file)
    }

    fn members(&self, group: usize) -> impl Iterator<Item = &Place> {
        self.hosts.iter().map(|(place, _)| place).filter(move |place| place.group == Some(group))
    }

    fn write_group(&self, index: usize, file: &mut File) {
        let seen = &self.original.snapshot.groups[index];
        // The groups' maximums may add up to more hosts than a cluster can have.
        let growth = QUOTA.saturating_sub(self.hosts.len() as u32) / self.names.len() as u32;
        let hosts = self.members(index).count() as u32;
        let max = seen.max.clamp(hosts, hosts + growth);
        file.table("[[group]]")
            .key("name", self.names[index].as_str())
            .key("min", seen.min.min(max))
            .key("max", max)
            .key("zones", zones(seen).len().max(1) as u32)
            .optional(
                "first_zone",
                Some(first_zone(self.original, seen)).filter(|&it| it > 0).map(zone_name),
            )
            .optional("capacity_provider", self.provider_name(index));
        if let Some((_, provider)) = provider(self.original, seen)
            && let Some(target) = provider.target_percent
        {
            file.key("managed_target", target).key("managed_protection", provider.protects_hosts);
        }
    }

    /// Only EC2's API could tell what a group with no host would launch.
    fn write_empty_groups(&self, file: &mut File) -> Result<(), InputError> {
        let mut guessed = Vec::new();
        for (index, seen) in self.original.snapshot.groups.iter().enumerate() {
            if self.members(index).next().is_some() {
                continue;
            }
            let mut kinds = Kind::remembered(&self.original.memory, &seen.name);
            if kinds.is_empty() {
                let listed = seen.launch_template.instance_types.iter();
                kinds.extend(listed.filter_map(|name| Kind::named(name)));
            }
            if kinds.is_empty() {
                let like = self.hosts.chunk_by(|a, b| a.0.kind == b.0.kind).max_by_key(|l| l.len());
                let like =
                    like.ok_or_else(|| InputError("there is no registered host to copy".into()))?;
                kinds.push(like[0].0.kind.clone().without_attributes());
                guessed.push(seen.name.as_str());
            }
            for kind in kinds {
                file.table("[[hosts]]").key("group", self.names[index].as_str()).key("count", 0);
                kind.write(0, &self.original.settings, file);
            }
        }
        file.guess_about("A group with no host is taken to launch the commonest size", &guessed);
        Ok(())
    }
}

/// `None` for a host that is leaving its group, or is of ECS Anywhere.
fn place(original: &Original, host: &Host) -> Option<Place> {
    let (kind, mut keep) = (Kind::of_host(host), host.registration.attributes.keep);
    let mut groups = original.snapshot.groups.iter().enumerate();
    let found = groups.find_map(|(i, seen)| Some((i, seen, seen.members.get(host.id())?)));
    let Some((index, seen, member)) = found else {
        // A registration can outlive its instance.
        let serves = !host.registration.labels.is_external() && host.registration.connected;
        return serves.then_some(Place { group: None, kind, zone: None, keep });
    };
    let protected_by_ecs = provider(original, seen).is_some_and(|(_, p)| p.protects_hosts);
    keep |= member.protected && !protected_by_ecs;
    let zone = zones(seen).into_iter().position(|zone| zone == member.zone);
    let zone = zone.map(|nth| first_zone(original, seen) + nth);
    member.counts().then_some(Place { group: Some(index), kind, zone, keep })
}

fn provider<'a>(original: &'a Original, group: &Group) -> Option<(&'a str, &'a Provider)> {
    let mut providers = original.snapshot.providers.iter().flatten();
    providers.find(|(_, provider)| provider.group == group.name).map(|(name, p)| (name.as_str(), p))
}

fn zones(seen: &Group) -> BTreeSet<&str> {
    let of_members = seen.members.values().map(|member| &member.zone);
    seen.zones.iter().chain(of_members).map(String::as_str).collect()
}

/// The place of the group's first zone among those of all the groups.
fn first_zone(original: &Original, seen: &Group) -> usize {
    let all = BTreeSet::from_iter(original.snapshot.groups.iter().flat_map(zones));
    let own = zones(seen);
    all.iter().position(|zone| own.contains(zone)).unwrap_or(0)
}
