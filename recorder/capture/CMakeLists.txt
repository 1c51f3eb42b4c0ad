add_library(recorder_capture STATIC bpf.c capture.c copy.c peek.c program.c stop.c)
target_link_libraries(recorder_capture PUBLIC recorder_python recorder_space recorder_os
                      recorder_probe)
