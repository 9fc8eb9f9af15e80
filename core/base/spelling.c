#include "core/base/spelling.h"

#include "core/base/text.h"

#include <ctype.h>

enum { LONGEST_COMPARED = 64, LONGEST_SEARCHED = 1024 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t spelling_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, LONGEST_COMPARED), columns = strnlen(b, LONGEST_COMPARED);
    uint8_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1U;
                best = MIN(best, (size_t)cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[rows][columns];
}

size_t spelling_distance_to_part(const char *typed, const char *name)
{
    size_t length = strnlen(typed, LONGEST_COMPARED);
    uint8_t rows[3][LONGEST_COMPARED + 1] = {0};
    for (size_t i = 0; i <= length; i++)
        rows[0][i] = (uint8_t)i;
    size_t best = length;
    for (size_t j = 1; name[j - 1] && j <= LONGEST_SEARCHED; j++) {
        uint8_t *row = rows[j % 3], *last = rows[(j + 2) % 3], *second_last = rows[(j + 1) % 3];
        for (size_t i = 1; i <= length; i++) {
            int cost = MIN(row[i - 1], last[i]) + 1;
            cost = MIN(cost, last[i - 1] + !same_letter(typed[i - 1], name[j - 1]));
            if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] && typed[i - 2] == name[j - 1])
                cost = MIN(cost, second_last[i - 2] + 1);
            row[i] = (uint8_t)cost;
        }
        best = MIN(best, row[length]);
    }
    return best;
}

void nearest_word_consider(struct nearest_word *nearest, const char *word)
{
    const char *typed = nearest->typed;
    size_t length = strlen(typed), distance = spelling_distance(typed, word);
    if (length >= 3 && (text_starts_with(word, typed) || text_starts_with(typed, word)))
        distance = MIN(distance, 1);
    if (distance <= (length + 1) / 3 && (!nearest->word || distance < nearest->distance)) {
        nearest->word = word;
        nearest->distance = distance;
    }
}
