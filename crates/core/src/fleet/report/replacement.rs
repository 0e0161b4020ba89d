//! What an operator should know of a group whose hosts are to be replaced.

use crate::fleet::reasons::{Finding, Progress, Stay};
use crate::fleet::retire::{Transition, Transitions, stuck};
use crate::fleet::scene::{GroupView, Scene};

pub(super) fn findings(
    scene: &Scene<'_>,
    group: &GroupView<'_>,
    transitions: &Transitions<'_>,
) -> Vec<Finding> {
    let blind = scene.is_blind_to_outdated(group).then_some(Finding::VersionUnread);
    let Some(memory) = &group.memory.replacement else { return Vec::from_iter(blind) };
    let due = Vec::from_iter(scene.members(group, |_| true).filter(|it| scene.due(it).is_some()));
    let stuck = due.iter().filter(|host| stuck::stays_outdated(scene, host)).count() as u32;
    let at_maximum = transitions
        .iter()
        .any(|(host, it)| *it == Transition::Stay(Stay::NeedsOneMore) && scene.is_in(host, group));
    let progress = Progress {
        due: due.len() as u32,
        hosts: group.size(),
        version: memory.version(),
        stage: memory.stage(),
    };
    // A failure is reported even by a run that can't see which hosts are outdated.
    let is_news = !due.is_empty() || progress.stage.is_a_fault();
    let findings = [
        blind,
        is_news.then_some(Finding::Replacing(progress)),
        at_maximum.then_some(Finding::NeedsOneMore(group.max)),
        (stuck > 0).then_some(Finding::StaysOutdated(stuck)),
    ];
    findings.into_iter().flatten().collect()
}
