//! The energy since watching began. It is carried from each reading of a node to the next.

use super::reading::{Reading, Usage};

impl Reading {
    pub fn follow(&mut self, earlier: &Self) {
        let has_restarted = self.node.joules < earlier.node.joules
            || (self.pods.iter())
                .any(|(uid, pod)| earlier.pods.get(uid).is_some_and(|was| pod.usage.joules < was.usage.joules));
        // Another meter's counters say nothing about the time since the last reading.
        let is_comparable = self.zones == earlier.zones;
        let step = |now: &mut Usage, was: Option<Usage>| {
            let was = was.unwrap_or_default();
            let rise = if has_restarted { now.joules } else { (now.joules - was.joules).max(0.0) };
            now.watched = was.watched + if is_comparable { rise } else { 0.0 };
        };

        step(&mut self.node, Some(earlier.node));
        for (uid, pod) in &mut self.pods {
            step(&mut pod.usage, earlier.pods.get(uid).map(|was| was.usage));
        }
        for (name, total) in &mut self.namespaces {
            step(total, earlier.namespaces.get(name).copied());
        }
        // When such a total is released, it leaps by energy from before. Its pods count for that time.
        for (key, total) in self.workloads.iter_mut().filter(|(key, _)| !earlier.held_from_before.contains(key)) {
            step(total, earlier.workloads.get(key).copied());
        }
        self.held_from_before.retain(|key| earlier.held_from_before.contains(key));
        let gone = earlier.namespaces.iter().filter(|(name, _)| !self.namespaces.contains_key(*name));
        self.forgotten = earlier.forgotten + gone.map(|(_, total)| total.watched).sum::<f64>();
        self.raise_namespaces_to_their_pods();
    }
}
