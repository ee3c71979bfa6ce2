package crash

import "testing"

func TestPanics(t *testing.T) { panic("no database") }

func TestLater(t *testing.T) { t.Log("later") }
