"""What users configure: YAML documents, value types, the camera file and plug-ins."""
