// Feeds mutations of some valid inputs to a parser. The sanitizers judge what it does with them.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

namespace fuzz {

inline std::string mutated(std::string text, const std::vector<std::string>& seeds, std::mt19937& random) {
    const auto below = [&](size_t limit) { return random() % limit; };
    for (size_t edits = 1 + below(4); edits > 0; edits--) {
        const size_t at = below(text.size() + 1);
        const std::string& other = seeds[below(seeds.size())];
        switch (below(6)) {
            case 0:
                text.erase(at, 1 + below(8));
                break;
            case 1:
                text.insert(at, other, below(other.size()), 1 + below(12));
                break;
            case 2:
                text.replace(at, 1, 1, static_cast<char>(random()));
                break;
            case 3:
                text.replace(at, 2, 2, "\x00\x01\x7f\x80\xff"[below(5)]);
                break;
            case 4:
                text.insert(at, below(24), "019"[below(3)]);
                break;
            default:
                text.resize(at);
        }
    }
    return text;
}

inline unsigned long setting(const char* name, unsigned long otherwise) {
    const char* value = std::getenv(name);
    return value ? std::stoul(value) : otherwise;
}

// Reports in TAP. `accepts` is given each input in a block of exactly its size, so that any overrun shows.
template <typename Parser>
int run(const std::vector<std::string>& seeds, Parser accepts) {
    const auto attempt = [&](const std::string& input) {
        const std::vector<char> block(input.begin(), input.end());
        return accepts(std::string_view(block.data(), block.size()));
    };
    bool seeds_pass = true;
    for (const std::string& seed : seeds) seeds_pass &= attempt(seed);

    std::mt19937 random(setting("FUZZ_SEED", 1));
    const unsigned long runs = setting("FUZZ_RUNS", 50000);
    unsigned long accepted = 0;
    for (unsigned long i = 0; i < runs; i++) accepted += attempt(mutated(seeds[i % seeds.size()], seeds, random));
    std::printf("%s 1 - the valid inputs are accepted\n", seeds_pass ? "ok" : "not ok");
    std::printf("%s 2 - of %lu mutations, %lu are accepted\n", accepted > 0 && accepted < runs ? "ok" : "not ok", runs,
                accepted);
    return 0;
}

}  // namespace fuzz
