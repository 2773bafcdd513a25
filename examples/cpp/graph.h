// A graph from `peddet export`. with_onnxruntime.cpp and with_opencv.cpp each implement it.

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

struct Person {
    float x1, y1, x2, y2, confidence;  // a row of the graph's output
};

class Graph {
public:
    virtual ~Graph() = default;

    // Every row of the output, for `height` rows of `width` pixels in any unit where warmer is larger.
    virtual std::vector<Person> run(std::vector<float>& pixels) = 0;

    int64_t width = 0, height = 0;
};

// Slow: keep one for all your frames.
std::unique_ptr<Graph> load_graph(const std::string& path);

inline std::vector<Person> as_people(const float* values, int64_t rows) {
    std::vector<Person> people;
    for (const float* row = values; row < values + 5 * rows; row += 5) {
        people.push_back({row[0], row[1], row[2], row[3], row[4]});
    }
    return people;
}
