//! The ways of sizing a group that a scenario is played under.

use ballast_core::settings::SettingError;
use ballast_sim::{Adjustment, ManagedScaling, StepPolicy};
use serde::Serialize;

use crate::Rig;

/// A way of sizing the group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// Ballast in `direct` mode.
    Direct,
    /// Ballast in `alarms` mode, with its templates' policies and default thresholds.
    Alarms,
    /// The same, with the reference stack's. Ballast's functions still count and drain.
    Reference,
    /// A model of ECS managed scaling and managed draining. Ballast doesn't run.
    Managed,
}

impl Strategy {
    /// Each of them.
    pub const ALL: [Self; 4] = [Self::Direct, Self::Alarms, Self::Reference, Self::Managed];

    /// Its name in a table or a chart.
    pub fn label(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Alarms => "alarms",
            Self::Reference => "reference alarms",
            Self::Managed => "managed (model)",
        }
    }

    /// The scaling policies that it puts on the group.
    pub fn policies(self) -> Vec<StepPolicy> {
        let policy = |threshold, minutes, adjustment, warm_up_seconds, cooldown_seconds| {
            StepPolicy { threshold, minutes, adjustment, warm_up_seconds, cooldown_seconds }
        };
        match self {
            Self::Direct | Self::Managed => Vec::new(),
            Self::Reference => StepPolicy::reference(),
            Self::Alarms => vec![
                policy(2.0, 1, Adjustment::Percent(25), 180, 0),
                policy(24.0, 15, Adjustment::Hosts(-1), 0, 180),
            ],
        }
    }

    /// `scale_in_minutes` replaces the delay of the alarms and of managed scaling.
    pub(crate) fn deploy(
        self,
        rig: &mut Rig,
        vars: &[(&str, &str)],
        boot_seconds: u32,
        scale_in_minutes: Option<u32>,
    ) -> Result<(), SettingError> {
        let mut world = rig.world();
        world.group.policies = self.policies();
        for policy in world.group.policies.iter_mut().filter(|policy| !policy.scales_out()) {
            policy.minutes = scale_in_minutes.map_or(policy.minutes, u64::from);
        }
        if self == Self::Managed {
            // ECS's default of 300 s would be unfair to it: this is just enough for a host to boot.
            let mut managed = ManagedScaling::new(u64::from(boot_seconds) + 30);
            managed.scale_in_minutes = scale_in_minutes.unwrap_or(managed.scale_in_minutes);
            world.group.managed = Some(managed);
            return Ok(());
        }
        drop(world);
        let mode: &[_] = match self {
            Self::Direct => {
                &[("SCALING_MODE", "direct"), ("STATE_TABLE", ballast_sim::STATE_TABLE)]
            }
            _ => &[("SCALING_MODE", "alarms")],
        };
        rig.deploy_drainer(vars)?;
        rig.deploy_scaler(&[vars, mode].concat()).map(drop)
    }
}
