package cli

import "github.com/kroute/kroute/cli/internal/app"

var parseDatetime = app.ParseTime
