package kinds

// DefaultPointer gives an unset optional field its default.
func DefaultPointer[T any](optional **T, value T) {
	if *optional == nil {
		*optional = new(value)
	}
}
