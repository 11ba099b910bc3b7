/* Rows of cells, printed in aligned columns. */
#include "term/term.h"

/* A cell wider than WIDEST_ALIGNED shifts only its own row. */
enum { WIDEST_ALIGNED = 60, MOST_COLUMNS = 8, GAP = 2 };

void table_add(struct table *table, struct list cells)
{
    table->rows = array_grow(table->rows, table->len, sizeof(*table->rows));
    for (size_t i = 0; i < cells.len; i++)
        cells.at[i] = text_printable(cells.at[i]);
    table->rows[table->len++] = cells;
}

static int characters(const char *text)
{
    int count = 0;

    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

/* Prints a row. The last cell starts no later than column `latest`, on a new line if need be. */
static void print_row(struct list row, const int *widths, bool dim_last, int latest)
{
    size_t len = row.len;
    int column = 0, next = 0;

    while (len > 1 && !*row.at[len - 1])
        len--;
    for (size_t i = 0; i + 1 < len; i++) {
        int width = characters(row.at[i]);

        printf("%*s%s", next - column, "", row.at[i]);
        column = next + width;
        next += (width > widths[i] ? width : widths[i]) + GAP;
    }
    if (next > latest) {
        next = latest;
        if (column + GAP > latest) {
            putchar('\n');
            column = 0;
        }
    }
    const char *last = row.at[len - 1];
    printf("%*s%s\n", next - column, "",
           dim_last && len == row.len ? paint(STDOUT_FILENO, DIM, last) : last);
}

void table_print(const struct table *table)
{
    int widths[MOST_COLUMNS] = {0}, latest = INT_MAX;

    for (size_t row = 0; row < table->len; row++) {
        for (size_t i = 0; i < table->rows[row].len; i++) {
            int width = characters(table->rows[row].at[i]);
            if (width > widths[i] && width <= WIDEST_ALIGNED)
                widths[i] = width;
        }
    }
    if (table->dim_last && table->len > 0 && isatty(STDOUT_FILENO)) {
        int room = tty_size().cols - widths[table->rows[0].len - 1];
        latest = room > GAP ? room : GAP;
    }
    for (size_t row = 0; row < table->len; row++)
        print_row(table->rows[row], widths, table->dim_last, latest);
}
