#include "convert/survey.h"

#include "convert/ownership.h"

void survey_deinit(struct survey *survey)
{
    namesakes_deinit(&survey->namesakes);
}

struct error *survey_add(struct survey *survey, struct index *index, bool is_base)
{
    struct error *error = index_load_python_files(index);
    if (error)
        return error;
    survey->has_own_files = survey->has_own_files || ownership_finds_own_files(index);
    return namesakes_add(&survey->namesakes, index, is_base);
}
