"""The drivers that come with Wakeline. `wakeline.drivers.protocol` says what each must do."""
