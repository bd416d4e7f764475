package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by a release build, with -ldflags "-X main.release=v1.2.3".
var release string

func version() string {
	module := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return cmp.Or(release, module, "(devel)")
}

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  needs(0, 0),
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return a.report(map[string]string{"version": version(), "go": runtime.Version(), "platform": platform}, func() {
				a.out.printf("lacuna %s (%s, %s)\n", version(), runtime.Version(), platform)
			})
		},
	}
}
