add_subdirectory(fuzz)
add_subdirectory(layout)
add_subdirectory(unit)
add_subdirectory(workloads)
