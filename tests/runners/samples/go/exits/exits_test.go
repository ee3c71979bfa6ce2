package exits

import (
	"os"
	"testing"
)

func TestFails(t *testing.T) { t.Error("wrong") }

func TestExits(t *testing.T) { os.Exit(1) }
