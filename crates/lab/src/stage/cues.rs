//! What a scenario does to the cluster, and when.

use std::collections::BTreeMap;

use ballast_sim::World;

use crate::input::seconds;
use crate::scenario::{Minute, Scenario, Service};

type Cue<'a> = Box<dyn FnOnce(&mut World) + 'a>;

/// By the second, and within it in the order that they were added.
#[derive(Default)]
pub(crate) struct Cues<'a>(BTreeMap<u64, Vec<Cue<'a>>>);

impl<'a> Cues<'a> {
    pub(crate) fn play(&mut self, second: u64, world: &mut World) {
        self.0.remove(&second).into_iter().flatten().for_each(|cue| cue(world));
    }

    /// The second of the next cue.
    pub(crate) fn due(&self) -> Option<u64> {
        self.0.keys().next().copied()
    }

    pub(super) fn add(&mut self, second: u64, cue: impl FnOnce(&mut World) + 'a) {
        self.0.entry(second).or_default().push(Box::new(cue));
    }

    fn add_if(&mut self, minute: Option<Minute>, cue: impl FnOnce(&mut World) + 'a) {
        if let Some(minute) = minute {
            self.add(seconds(minute.0), cue);
        }
    }

    pub(super) fn add_deployments(&mut self, service: &'a Service) {
        let name = service.name.as_str();
        for at in &service.deploy_at {
            self.add(seconds(at.0), move |world| world.deploy(name));
        }
        for deployment in &service.deployments {
            let task = service.revision(deployment);
            self.add(seconds(deployment.at.0), move |world| world.deploy_revision(name, task));
            self.add_if(deployment.fail_at, move |world| world.fail_deployment(name));
            self.add_if(deployment.roll_back_at, move |world| world.roll_back(name));
        }
    }

    pub(super) fn add_group_changes(&mut self, scenario: &'a Scenario) {
        for (index, group) in scenario.groups.iter().enumerate() {
            let name = group.name();
            for (at, types) in scenario.templates(index) {
                let Some(at) = at else { continue };
                self.add(seconds(at), move |w| w.group_named(name).change_template(types));
            }
            for step in &group.template_steps {
                self.add(seconds(step.at.0), |w| w.group_named(name).use_version(step.version.0));
            }
            for at in &group.new_image_at {
                self.add(seconds(at.0), |w| w.group_named(name).publish_image());
            }
            for action in &group.schedule {
                for at in action.minutes(scenario.minutes()) {
                    self.add(seconds(at), |w| w.group_named(name).set_minimum(action.min.0));
                }
            }
            for at in &group.refresh_at {
                self.add(seconds(at.0), move |w| w.group_named(name).start_refresh(true));
            }
        }
    }
}
