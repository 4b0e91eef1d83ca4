// Package wake tells a goroutine that it has work, without waiting for it.
package wake

// Up leaves a signal in a channel that has room for one, unless one is there already.
func Up(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
