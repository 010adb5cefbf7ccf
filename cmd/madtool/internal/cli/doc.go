// Package cli is what all of madtool's commands share: the options, the target,
// exit statuses, signals and the progress bar.
package cli
