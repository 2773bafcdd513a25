// Runs a graph from `peddet export` on one frame, and prints x1 y1 x2 y2 confidence for each person.
//
//     find_people people.onnx frame.pgm

#include <cstdint>
#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "graph.h"

// The next number of a PGM header, in which comments may stand anywhere.
static int64_t header_number(std::istream& file) {
    std::string comment;
    while ((file >> std::ws).peek() == '#') std::getline(file, comment);
    int64_t number = 0;
    file >> number;
    return number;
}

// A binary PGM picture of 8 or 16 bits, row by row. Your camera's pixels take the place of this.
static std::vector<float> read_frame(const std::string& path, int64_t width, int64_t height) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::runtime_error(path + ": cannot be read; check the path");
    if (file.get() != 'P' || file.get() != '5') throw std::runtime_error(path + ": not a binary PGM; convert it");
    if (header_number(file) != width || header_number(file) != height) {
        const std::string size = std::to_string(width) + "x" + std::to_string(height);
        throw std::runtime_error(path + ": not the graph's size of " + size + "; export with the frame's --size");
    }
    const bool two_bytes = header_number(file) > 255;
    file.get();  // the one blank that ends the header

    std::vector<float> pixels(width * height);
    for (float& pixel : pixels) {
        pixel = file.get();
        if (two_bytes) pixel = 256 * pixel + file.get();
    }
    if (!file) throw std::runtime_error(path + ": ends before its last pixel; copy it again");
    return pixels;
}

static void find_people(const std::string& graph_path, const std::string& picture) {
    const std::unique_ptr<Graph> graph = load_graph(graph_path);
    std::vector<float> pixels = read_frame(picture, graph->width, graph->height);
    for (const Person& person : graph->run(pixels)) {
        if (person.confidence == 0) break;  // rows of zeros follow the last person
        std::printf("%.1f %.1f %.1f %.1f %.3f\n", person.x1, person.y1, person.x2, person.y2, person.confidence);
    }
}

int main(int argc, char** argv) {
    if (argc != 3) {
        std::fprintf(stderr, "usage: find_people GRAPH.onnx FRAME.pgm\n");
        return 2;
    }
    try {
        find_people(argv[1], argv[2]);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "find_people: %s\n", error.what());
        return 1;
    }
}
