// Times Detour on polygons and queries from standard input, for `make bench-path`.
//
// In:  the counts of vertices, polygons and queries; x y z of each vertex; for each polygon its size
//      and its vertices, clockwise with x to the right and z up; a start and a goal for each query.
// Out: the mean microseconds of a query, and then each path's length on the ground, or -1.

#include <DetourNavMesh.h>
#include <DetourNavMeshBuilder.h>
#include <DetourNavMeshQuery.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>
#include <vector>

namespace {

using Point = std::array<float, 3>;
using Index = unsigned short;

constexpr int SIDES = DT_VERTS_PER_POLYGON;
constexpr Index NONE = 0xffff;

void require(bool holds, const char *problem) {
  if (!holds) {
    std::cerr << problem << "\n";
    std::exit(1);
  }
}

std::vector<Point> read_points(int count) {
  std::vector<Point> points(count);
  for (Point &point : points) std::cin >> point[0] >> point[1] >> point[2];
  return points;
}

// Each polygon as Detour takes it: its vertices, and then its neighbours.
std::vector<Index> read_polygons(int count) {
  std::vector<Index> polygons(count * 2 * SIDES, NONE);
  std::map<std::pair<Index, Index>, std::pair<int, int>> edges;
  for (int polygon = 0; polygon < count; polygon++) {
    Index *own = &polygons[polygon * 2 * SIDES];
    int size;
    std::cin >> size;
    require(size <= SIDES, "a polygon has too many vertices");
    for (int side = 0; side < size; side++) std::cin >> own[side];
    for (int side = 0; side < size; side++) {
      const Index end = own[(side + 1) % size];
      edges[{own[side], end}] = {polygon, side};
      if (auto twin = edges.find({end, own[side]}); twin != edges.end()) {
        const auto [other, other_side] = twin->second;
        own[SIDES + side] = other;
        polygons[other * 2 * SIDES + SIDES + other_side] = polygon;
      }
    }
  }
  return polygons;
}

void build(dtNavMesh &mesh, const std::vector<Point> &vertices, const std::vector<Index> &polygons) {
  dtNavMeshCreateParams params{};
  float extent = 0;
  for (int axis = 0; axis < 3; axis++) {
    params.bmin[axis] = params.bmax[axis] = vertices[0][axis];
    for (const Point &vertex : vertices) {
      params.bmin[axis] = std::min(params.bmin[axis], vertex[axis]);
      params.bmax[axis] = std::max(params.bmax[axis], vertex[axis]);
    }
    extent = std::max(extent, params.bmax[axis] - params.bmin[axis]);
  }
  // A power of two keeps whole coordinates exact.
  params.cs = params.ch = std::exp2(std::ceil(std::log2(extent / 60000)));
  std::vector<Index> quantized;
  for (const Point &vertex : vertices) {
    for (int axis = 0; axis < 3; axis++) {
      quantized.push_back(std::lround((vertex[axis] - params.bmin[axis]) / params.cs));
    }
  }

  params.polyCount = polygons.size() / (2 * SIDES);
  const std::vector<Index> flags(params.polyCount, 1);
  const std::vector<unsigned char> areas(params.polyCount, 0);
  params.verts = quantized.data();
  params.vertCount = vertices.size();
  params.polys = polygons.data();
  params.polyFlags = flags.data();
  params.polyAreas = areas.data();
  params.nvp = SIDES;
  params.walkableClimb = 0.4f;
  params.buildBvTree = true;

  unsigned char *data;
  int size;
  require(dtCreateNavMeshData(&params, &data, &size), "Detour refuses the polygons");
  require(dtStatusSucceed(mesh.init(data, size, DT_TILE_FREE_DATA)), "Detour refuses the mesh");
}

}  // namespace

int main() {
  int vertex_count, polygon_count, query_count;
  std::cin >> vertex_count >> polygon_count >> query_count;
  const std::vector<Point> vertices = read_points(vertex_count);
  const std::vector<Index> polygons = read_polygons(polygon_count);
  const std::vector<Point> ends = read_points(2 * query_count);
  require(bool(std::cin), "the input is cut short");

  dtNavMesh mesh;
  build(mesh, vertices, polygons);
  dtNavMeshQuery searcher;
  require(dtStatusSucceed(searcher.init(&mesh, std::min(2 * polygon_count, 65535))), "Detour has no memory");

  const dtQueryFilter filter;
  const float reach[3] = {0.1f, 1.0f, 0.1f};
  std::vector<dtPolyRef> corridor(polygon_count);
  std::vector<Point> path(polygon_count + 2);
  const auto search = [&](const Point &from, const Point &to) {
    dtPolyRef first = 0, last = 0;
    Point start, goal;
    int polygons_passed = 0, points = 0;
    searcher.findNearestPoly(from.data(), reach, &filter, &first, start.data());
    searcher.findNearestPoly(to.data(), reach, &filter, &last, goal.data());
    searcher.findPath(first, last, start.data(), goal.data(), &filter, corridor.data(), &polygons_passed, polygon_count);
    if (polygons_passed == 0 || corridor[polygons_passed - 1] != last) return -1.0;

    searcher.findStraightPath(start.data(), goal.data(), corridor.data(), polygons_passed, path[0].data(), nullptr, nullptr,
                              &points, path.size());
    double length = 0;
    for (int at = 1; at < points; at++) {
      length += std::hypot(path[at][0] - path[at - 1][0], path[at][2] - path[at - 1][2]);
    }
    return length;
  };

  // The first pass warms the caches, as earlier rounds have done for Cellmesh.
  std::vector<double> lengths(query_count);
  std::chrono::duration<double, std::micro> time{};
  for (int pass = 0; pass < 2; pass++) {
    const auto started = std::chrono::steady_clock::now();
    for (int query = 0; query < query_count; query++) lengths[query] = search(ends[2 * query], ends[2 * query + 1]);
    time = std::chrono::steady_clock::now() - started;
  }
  std::printf("%f\n", time.count() / query_count);
  for (const double length : lengths) std::printf("%f\n", length);
}
