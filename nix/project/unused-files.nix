# Files that nothing in an image uses, by package, in the notation of the `leave-out` setting.
{ }
