// Package settings reads the owner's settings file.
package settings
