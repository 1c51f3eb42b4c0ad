#include "formats/base/spelling.h"

#include <ctype.h>
#include <string.h>

#include "formats/base/cleanup.h"

enum {
    MAX_WORD_SIZE = 32
};

/* Levenshtein's distance, without regard to case. */
static size_t edit_distance(const char *typed, size_t typed_size, const char *word, size_t size)
{
    size_t row[MAX_WORD_SIZE + 1];
    for (size_t j = 0; j <= MAX_WORD_SIZE; j++)
        row[j] = j;
    for (size_t i = 0; i < typed_size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < size; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)typed[i]) != word[j]);
            size_t inserted = MIN_OF(row[j], row[j + 1]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = MIN_OF(replaced, inserted);
        }
    }
    return row[size];
}

void guess_consider(struct guess *guess, const char *word)
{
    size_t size = strnlen(word, MAX_WORD_SIZE);
    size_t distance = edit_distance(guess->typed, guess->typed_size, word, size);
    if (distance <= (size + 2) / 3 && (!guess->word || distance < guess->distance)) {
        guess->word = word;
        guess->distance = distance;
    }
}

struct error *guess_option(const char *argument, const struct option *options,
                           const char *otherwise)
{
    const char *name = argument + strspn(argument, "-");
    struct guess guess = {.typed = name, .typed_size = strcspn(name, "=")};
    int size = (int)strcspn(argument, "=");
    for (const struct option *option = options; option->name; option++)
        guess_consider(&guess, option->name);
    if (!guess.word)
        return error_new("there is no option %.*s%s", size, argument, otherwise);
    if (name[guess.typed_size] == '=' && strncmp(name, guess.word, strlen(guess.word)) == 0 &&
        !guess.distance)
        return error_new("%.*s takes no value", size, argument);
    return error_new("there is no option %.*s: did you mean --%s?", size, argument, guess.word);
}
