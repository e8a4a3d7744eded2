// Runs EM with Armadillo: armadillo full|diag ROWS COLUMNS COMPONENTS ITERATIONS
// Standard input is float64: the rows, weights, means and covariances. Prints the seconds and the log-likelihood.
#include <armadillo>
#include <cstdio>
#include <string>

template <class Array> Array read(Array array) {
  if (std::fread(array.memptr(), sizeof(double), array.n_elem, stdin) != array.n_elem) std::exit(1);
  return array;
}

template <class Model, class Covariances>
int fit(const arma::mat &rows, arma::uword components, Covariances covariances, arma::uword iterations) {
  arma::rowvec weights = read(arma::rowvec(components));
  arma::mat means = read(arma::mat(rows.n_rows, components));
  Model model;
  model.set_params(means, read(covariances), weights);
  arma::wall_clock clock;
  clock.tic();
  if (!model.learn(rows, components, arma::eucl_dist, arma::keep_existing, 0, iterations, 1e-12, false)) return 1;
  double seconds = clock.toc();
  std::printf("%.17g %.17g\n", seconds, model.sum_log_p(rows));
  return 0;
}

int main(int count, char **arguments) {
  if (count != 6) return 2;
  arma::uword columns = std::stoul(arguments[3]), components = std::stoul(arguments[4]);
  arma::uword iterations = std::stoul(arguments[5]);
  arma::mat rows = read(arma::mat(columns, std::stoul(arguments[2])));
  if (std::string(arguments[1]) == "full")
    return fit<arma::gmm_full>(rows, components, arma::cube(columns, columns, components), iterations);
  return fit<arma::gmm_diag>(rows, components, arma::mat(columns, components), iterations);
}
