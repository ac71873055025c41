"""All that makes and measures a package. No folder of this name goes into a package's wheel."""
