// Package inspect answers questions about a live cluster, in one call each.
//
// A call gathers facts through an [admin.Client], in parallel and within one deadline, and has package
// diagnose judge them. It only reads. A broker that does not answer costs its own facts and no others.
//
// A call returns what it could learn together with an error that lists what it could not. Its verdict
// then is "no" if the known facts suffice for that, and "cannot tell" otherwise; it is never "yes".
package inspect
