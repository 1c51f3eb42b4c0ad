#include "formats/base/spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "formats/base/cleanup.h"

#define NEGATION "no-"

enum {
    MAX_WORD_SIZE = 32
};

/* Levenshtein's distance, without regard to case. */
static size_t distance_to(const struct guess *guess, const char *word)
{
    size_t size = strnlen(word, MAX_WORD_SIZE);
    size_t row[MAX_WORD_SIZE + 1];
    for (size_t j = 0; j <= MAX_WORD_SIZE; j++)
        row[j] = j;
    for (size_t i = 0; i < guess->typed_size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < size; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)guess->typed[i]) != word[j]);
            size_t inserted = MIN_OF(row[j], row[j + 1]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = MIN_OF(replaced, inserted);
        }
    }
    return row[size];
}

void guess_consider(struct guess *guess, const char *word)
{
    size_t distance = distance_to(guess, word);
    if (distance <= (strlen(word) + 2) / 3 && (!guess->word || distance < guess->distance)) {
        guess->word = word;
        guess->distance = distance;
    }
}

/* How far what was typed is from the opposite of the option: no-lines for lines, and back. */
static size_t distance_to_opposite(const struct guess *guess, const char *name)
{
    char opposite[MAX_WORD_SIZE + 1];
    bool is_negative = strncmp(name, NEGATION, strlen(NEGATION)) == 0;
    snprintf(opposite, sizeof(opposite), "%s%s", is_negative ? "" : NEGATION,
             is_negative ? name + strlen(NEGATION) : name);
    return distance_to(guess, opposite);
}

struct error *guess_option(const char *argument, const struct option *options,
                           const char *otherwise)
{
    const char *name = argument + strspn(argument, "-");
    struct guess guess = {.typed = name, .typed_size = strcspn(name, "=")};
    int size = (int)strcspn(argument, "=");
    for (const struct option *option = options; option->name; option++) {
        size_t to_opposite = distance_to_opposite(&guess, option->name);
        if (to_opposite == 0 && option->has_arg == no_argument)
            return error_new("there is no option %.*s: that is the default, so leave it out", size,
                             argument);
        if (distance_to(&guess, option->name) < to_opposite)
            guess_consider(&guess, option->name);
    }
    if (!guess.word)
        return error_new("there is no option %.*s%s", size, argument, otherwise);
    if (name[guess.typed_size] == '=' && strncmp(name, guess.word, strlen(guess.word)) == 0 &&
        !guess.distance)
        return error_new("%.*s takes no value", size, argument);
    return error_new("there is no option %.*s: did you mean --%s?", size, argument, guess.word);
}
