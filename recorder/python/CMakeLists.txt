add_library(recorder_merge STATIC merge.c)
target_link_libraries(recorder_merge PUBLIC formats_base)

add_library(recorder_python STATIC
  bytecode.c calls.c code_table.c context.c dicts.c frames.c layouts.c locate.c names.c
  objects.c peek.c python.c route.c slots.c tags.c target.c thread_states.c ${system}/layout_rows.c
  ${RAWPROF_ARCH}/machine_code.c)
target_sources(recorder_python PRIVATE
  tasks/awaiter.c tasks/chain.c tasks/evidence.c tasks/heap.c tasks/kinds.c tasks/loops.c
  tasks/readers.c tasks/registry.c tasks/roll.c tasks/tasks.c values.c)
target_sources(recorder_python PRIVATE frame_contents.c locks.c repr.c variables.c)
# Whoever links this supplies recorder/os.h and the memory view.
target_link_libraries(recorder_python PUBLIC recorder_event)
