import missing_module

print(missing_module)
