// Package change makes every write a plan: what is there now, what will be
// there, what could be lost, and how to go back.
//
// A function such as [Configs] or [DeleteTopics] only reads, and returns a
// [Plan]. Each of its changes embeds an [Entry], with the change's risks and
// status, and adds the old and new values. The same rules hold for all of them:
//
//   - A risk comes from what a change does. [Plan.Apply] writes nothing unless
//     the caller accepts every kind of risk in the plan.
//   - Apply looks again. An item that is no longer as the plan found it is not
//     written, and fails with [admin.ErrStalePlan].
//   - A write that can have no effect is refused when it is planned.
//   - What can be undone has an [Undo], which can be saved, loaded and planned
//     in its turn. Any other change says why not, in Entry.NoUndo.
//
// A nil plan comes with an error, and means that nothing may be written. A plan
// can also come beside an error: the changes that failed are marked in it, and
// Apply writes the rest.
//
// Kafka has no compare-and-set, so another writer can still act in the round
// trip between the second look and the write.
package change
