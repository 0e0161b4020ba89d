//! The ways of sizing a scenario's groups, and what each deploys.

use ballast_core::settings::SettingError;
use ballast_sim::{STATE_TABLE, StepPolicy};
use serde::Serialize;

use crate::stage::Stage;
use crate::{Rig, add_template_policies};

/// A way of sizing the groups.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Direct,
    /// Ballast in `alarms` mode, with its templates' policies and default thresholds.
    Alarms,
    /// The same, with the reference stack's. Ballast's functions still count and drain.
    Reference,
    /// A model of ECS managed scaling and managed draining. Ballast doesn't run.
    Managed,
    /// The model of managed scaling adds hosts, and Ballast in `consolidate` mode removes them.
    Consolidate,
}

impl Mode {
    pub const ALL: &[Self] =
        &[Self::Direct, Self::Alarms, Self::Reference, Self::Managed, Self::Consolidate];

    /// Its name in a flag or in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Alarms => "alarms",
            Self::Reference => "reference",
            Self::Managed => "managed",
            Self::Consolidate => "consolidate",
        }
    }

    /// Its name in a table or a chart.
    pub fn label(self) -> &'static str {
        match self {
            Self::Reference => "reference alarms",
            Self::Managed => "managed (model)",
            _ => self.name(),
        }
    }

    pub(crate) fn has_managed_scaling(self) -> bool {
        matches!(self, Self::Managed | Self::Consolidate)
    }

    /// `scale_in_minutes` replaces the delay of the alarms and of managed scaling.
    pub(crate) fn deploy(
        self,
        rig: &mut Rig,
        stage: &Stage<'_>,
        vars: &[(&str, &str)],
        scale_in_minutes: Option<u32>,
    ) -> Result<(), SettingError> {
        for (name, managed) in &stage.groups {
            let mut managed = managed.clone();
            managed.scale_in_minutes = scale_in_minutes.unwrap_or(managed.scale_in_minutes);
            // Where Ballast runs, its drainer is what is measured.
            managed.drains = self == Self::Managed;
            let mut world = rig.world();
            let group = world.group_named(name);
            match self {
                Self::Alarms => add_template_policies(group),
                Self::Reference => group.policies = StepPolicy::reference(),
                _ => {}
            }
            let on_slots = group.policies.iter_mut().filter(|policy| !policy.scales_out());
            let on_hosts = group.spare_policies.iter_mut().map(|policy| &mut policy.minutes);
            for minutes in on_slots.map(|policy| &mut policy.minutes).chain(on_hosts) {
                *minutes = scale_in_minutes.map_or(*minutes, u64::from);
            }
            group.managed = self.has_managed_scaling().then_some(managed);
        }
        if self == Self::Managed {
            return Ok(());
        }

        let names = Vec::from_iter(stage.groups.iter().map(|(name, _)| name.as_str())).join(",");
        let groups = [("AUTO_SCALING_GROUP", ""), ("AUTO_SCALING_GROUPS", &names)];
        let scaling_mode = if self == Self::Reference { Self::Alarms } else { self }.name();
        let table = if scaling_mode == "alarms" { "" } else { STATE_TABLE };
        let scaling = [("SCALING_MODE", scaling_mode), ("STATE_TABLE", table)];
        rig.deploy_drainer(&[vars, &groups].concat())?;
        rig.deploy_scaler(&[vars, &groups, &scaling].concat()).map(drop)
    }
}
