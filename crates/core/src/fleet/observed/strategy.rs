//! How a capacity provider strategy splits a service's tasks.

use crate::model::ProviderShare;

/// Each provider's tasks: the base first, and the rest by weight. AWS doesn't say how it rounds.
pub(crate) fn shares(strategy: &[ProviderShare], tasks: u32) -> Vec<(&str, u32)> {
    let base = |item: &ProviderShare| item.base.min(tasks);
    let rest = u64::from(tasks.saturating_sub(strategy.iter().map(base).sum()));
    let weights = Vec::from_iter(strategy.iter().map(|item| u64::from(item.weight)));
    let total = weights.iter().sum::<u64>().max(1);
    let mut weighted = Vec::from_iter(weights.iter().map(|weight| rest * weight / total));
    let mut left = rest - weighted.iter().sum::<u64>();
    // The provider that would then have the fewest tasks for its weight gets each one that is left.
    while let Some(next) = (0..weights.len())
        .min_by(|&a, &b| ((weighted[a] + 1) * weights[b]).cmp(&((weighted[b] + 1) * weights[a])))
        .filter(|_| left > 0)
    {
        // With no weight at all, as a lone provider may have, the first takes them.
        let more = if weights[next] == 0 { left } else { 1 };
        weighted[next] += more;
        left -= more;
    }
    let shares = strategy.iter().zip(weighted);
    shares.map(|(item, more)| (&*item.provider, base(item) + more as u32)).collect()
}
