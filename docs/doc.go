// Package docs holds the manual, and the tests that keep it and the README
// true: they run its commands and its Go code, and follow its links.
package docs
