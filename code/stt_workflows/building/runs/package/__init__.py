"""Makes the folder that works on its own: its runtime, requirements, licences and known answer."""
