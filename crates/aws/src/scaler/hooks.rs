//! Notices a group that has lost the drainer's hook. The drainer can't: it just hears nothing.

use ballast_core::log::{Decision, Level};
use tokio::time::Instant;

use super::Scaler;
use crate::api::{Aws, Datum};
use crate::error::{Kind, within};
use crate::log::Log;

impl<A: Aws> Scaler<A> {
    /// A failure here is only reported, as scaling doesn't depend on it.
    pub(super) async fn check_hooks(&self, deadline: Instant) -> Log {
        let mut log = Log::default();
        let Some(hook) = &self.settings.required_hook else { return log };
        let mut report = |reason: String| log.say(Decision::new(Level::Warn, "report", reason));
        let mut missing = 0;
        for group in &self.settings.groups {
            let hooks = self.aws.describe_lifecycle_hooks(group);
            match within(deadline, "reading the hooks", hooks).await {
                Ok(hooks) if hooks.contains(hook) => {}
                Ok(_) => {
                    missing += 1;
                    report(format!("{group} lacks the hook {hook}, so its hosts end undrained"));
                }
                Err(error) => {
                    // A denial lasts, and would leave the alarm blind.
                    missing += u64::from(error.kind == Kind::Denied);
                    report(format!("{group}: {error}"));
                }
            }
        }
        if missing > 0 {
            let data = [Datum { name: "HooksMissing", value: missing, group: None }];
            let published = self.publish(&data);
            if let Err(error) = within(deadline, "publishing HooksMissing", published).await {
                report(error.to_string());
            }
        }
        log
    }
}
