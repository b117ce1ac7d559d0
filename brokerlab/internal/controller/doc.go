// Package controller decides every change to the cluster's metadata.
//
// A change is an [Edit] of the newest image. The [Controller] runs one edit at
// a time, publishes the result as the next image and hands it to each
// subscriber, which applies it in its own time.
//
// There is one controller for the life of a lab, and no replicated log behind it.
// The node that an image names as controller is only where clients must send
// their requests. That is a broker, or a dedicated voter while a majority works.
package controller
